"""The terms in C against their twins in numpy."""

from contextlib import closing

import numpy as np
import pytest
from helpers import DEFAULT_DRIVER

import racer
from racer.collect.problems import problem_of
from racer.training.layers import build_config
from sim_bridge.envs.vector import TorcsVectorEnv
from sim_bridge.road.native_atlas import NativeAtlas
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.car_spec import CarSpec
from sim_bridge.task.driving.cockpit import Cockpit
from sim_bridge.task.driving.interface import Interface
from sim_bridge.task.native import cockpit, scorer
from sim_bridge.task.native.cockpit import NativeCockpit
from sim_bridge.task.native.scorer import NativeScorer

CARS = 12
RECIPE = problem_of(build_config()).env_arguments()


def wild_steps(steps, mode, settings, options=None):
    """The classes at work, and all that the steps returned. A third of the cars brake, and a third drive badly."""
    driver, random, results = racer.load(DEFAULT_DRIVER), np.random.default_rng(0), []
    with closing(TorcsVectorEnv(CARS, autoreset_mode=mode, **RECIPE | settings)) as env:
        observation, _ = env.reset(seed=0, options=options)
        for _ in range(steps):
            actions = driver.act(observation[:, : driver.policy.shapes.inputs])
            actions[::3, 1] = -1
            actions[1::3] = np.clip(actions[1::3] + random.normal(0, 1.5, (CARS // 3, 2)), -1, 1)
            observation, *rest, info = env.step(actions)
            ending = info.get("final_info", info).get("ending", np.full(CARS, ""))
            results.append((observation, *rest, info["seconds"], info["distance"], info["damage"], ending))
        return (type(env.cockpit), type(env.scorer)), [np.array(column) for column in zip(*results, strict=True)]


@pytest.mark.parametrize(
    ("mode", "settings", "options", "endings"),
    [
        ("SameStep", {"time_limit": 8, "track_limit": 1.1}, None, {"time_limit", "off_track", "backwards"}),
        (
            "NextStep",
            {"track": ["corkscrew", "aalborg"], "sketch_share": 0.5, "crawl_speed": 0, "end_on_foul": False},
            None,
            {"stalled", "crash", "backwards"},
        ),
        (
            "NextStep",
            {"end_backwards": False, "track_limit": 9, "reward_terms": {"steering": -3, "crash": 2}},
            {"race_laps": 1},
            {"finished", "foul"},
        ),
    ],
)
def test_an_environment_gives_the_same_steps_with_and_without_c(mode, settings, options, endings, monkeypatch):
    classes, in_c = wild_steps(500, mode, settings, options)
    assert classes == (NativeCockpit, NativeScorer) and endings <= set(in_c[-1].flat)
    for module in (cockpit, scorer):
        monkeypatch.setattr(module, "LIBRARY", None)
    classes, in_numpy = wild_steps(500, mode, settings, options)
    assert not {NativeCockpit, NativeScorer} & set(classes)
    for native, plain in zip(in_c, in_numpy, strict=True):
        np.testing.assert_array_equal(native, plain)


def never(step):
    return np.zeros(len(step.seconds), bool)


@pytest.mark.parametrize(
    "settings",
    [
        {"reward": "progress"},
        {"reward_terms": {"skid": -1}},
        {"endings": [never]},
        {"margin": 0},
        {"cars_per_race": 2},
        {"opponents": ["bt"]},
    ],
)
def test_what_c_cannot_score_is_left_to_numpy(settings):
    with closing(TorcsVectorEnv(2, **RECIPE | settings)) as env:
        assert not isinstance(env.scorer, NativeScorer)


@pytest.mark.parametrize(
    "terms",
    [
        ("motion",),
        ("limits", "terrain", "lookahead", "motion"),
        ("motion", "limits", "conditions", "lookahead"),
        ("terrain", "topdown", "motion"),
    ],
)
def test_the_cockpit_in_c_takes_any_order_of_terms_and_any_telemetry(terms):
    maps = [racer.load(name).maps[0] for name in ("g-track-1", "corkscrew")] * 100
    state, random = Telemetry.blank(len(maps)), np.random.default_rng(0)
    sizes = {"from_start": 4000, "speed_x": 900, "speed_y": 50, "speed_z": 300, "track_pos": 9, "wheel_spin": 200}
    for name, size in (sizes | {"angle": 4, "z": 1}).items():
        getattr(state, name)[:] = random.uniform(-size, size, getattr(state, name).shape)
    state.z[::5] = np.nan  # some servers send none
    actions, angle_rates, seen = random.uniform(-1, 1, (len(maps), 2)), random.normal(0, 2, len(maps)), []
    for kind in (NativeCockpit, Cockpit):
        own = kind(Interface(observation=terms), CarSpec(wheel_radii=(0.3, 0.35)), NativeAtlas(maps), len(maps))
        own.command(actions)
        own.advance_period(np.ones(len(maps), bool), angle_rates)
        seen.append(own.observe(state))
    np.testing.assert_equal(*seen)
