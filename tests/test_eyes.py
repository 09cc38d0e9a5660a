"""What a driver makes of the opponent sensors, and the atlas that it reads."""

import pickle
from contextlib import closing
from dataclasses import asdict, replace

import gymnasium
import numpy as np
import pytest

import racer
from racer.replay.mirror import MirrorAdder
from sim_bridge.pilots.recovery import Recovery
from sim_bridge.road.atlas import Atlas
from sim_bridge.road.native_atlas import NativeAtlas
from sim_bridge.road.track_map import MAP_COLUMNS
from sim_bridge.scr.telemetry import BRAKE, Telemetry
from sim_bridge.task.driving.cockpit import Cockpit
from sim_bridge.task.driving.interface import Interface
from sim_bridge.task.observations.tracker import TRACKER_MEMORY, track_cars

ID = "sim_bridge/Torcs-v0"
MAP_TERMS = ("lookahead", "terrain", "limits", "conditions", "plan", "traffic", "threat")


def racing_in_pairs(steps, **settings):
    """Yields the environment after each step. The driver is blind, so its gaps close and open."""
    driver = racer.load("g-track-1")
    settings |= asdict(driver.interface) | {"track_limit": 99, "damage_limit": 1e9, "end_on_foul": False}
    with closing(gymnasium.make_vec(ID, 8, cars_per_race=2, autoreset_mode="Disabled", **settings)) as env:
        start = {"from_start": [50, 70, 400, 430, 900, 912, 1500, 1560], "speed": [130, 90] * 4}
        observation, _ = env.reset(seed=0, options={"start": start | {"track_pos": [0.5, -0.5] * 4}})
        for _ in range(steps):
            yield env
            observation = env.step(driver.act(observation))[0]


@pytest.mark.parametrize("noisy", [False, True])
def test_the_tracker_finds_the_other_cars_place_and_speed(noisy):
    memory, errors, other, raced = np.zeros((8, TRACKER_MEMORY)), [], np.arange(8) ^ 1, 0
    for step, env in enumerate(racing_in_pairs(90, noisy=noisy)):
        state, tracks = env.telemetry, track_cars(env.cockpit.cars(env.telemetry), memory)
        along, leftward = state.from_start[other] - state.from_start, env.cockpit.atlas.leftward(state)[other]
        speed, raced = (state.raced - raced) / np.maximum(env.engines.periods["seconds"], 0.02), state.raced.copy()
        found = np.array([tracks.along[0] - along, tracks.leftward[0] - leftward, tracks.speed[0] - speed[other]])
        assert tracks.seen[0].all() and not tracks.seen[1:].any()
        errors += list(np.abs(found.T[np.abs(along) < 30])) * (step > 5)
    assert len(errors) > 300
    assert (np.median(errors, 0) < [0.3, 0.7, 1.0]).all()
    assert (np.percentile(errors, 95, 0) < [1, 3.5, 4]).all()  # at 30 m a sector is 5 m wide


def mirror_image(state):
    image = state.copy()
    for name in ("angle", "track_pos", "speed_y"):
        getattr(image, name)[:] *= -1
    image.opponents[:] = state.opponents[:, ::-1]
    return image


def mirrored_map(track):
    swapped = [name.replace("left", "L").replace("right", "left").replace("L", "right") for name in MAP_COLUMNS]
    signs = [-1 if name in ("y", "heading", "banking", "guarded_side") else 1 for name in MAP_COLUMNS]
    return replace(track, samples=track.samples[:, [MAP_COLUMNS.index(name) for name in swapped]] * np.float32(signs))


def test_a_mirrored_observation_is_that_of_the_mirrored_world():
    interface, mirror, cockpits, most = Interface(observation=MAP_TERMS), MirrorAdder(None, MAP_TERMS), [], 0
    for env in racing_in_pairs(40):
        tracks = (env.maps[0], mirrored_map(env.maps[0]))
        cockpits = cockpits or [Cockpit(interface, env.car_spec, Atlas([track] * 8), 8) for track in tracks]
        real, image = cockpits[0].observe(env.telemetry), cockpits[1].observe(mirror_image(env.telemetry))
        np.testing.assert_allclose(mirror.mirrored(real), image, atol=1e-3)
        most = np.maximum(most, np.abs(real[:, -27:]).max(0))
    assert (most > 0.003).all()  # every number of `traffic` took part


def test_the_atlas_in_c_gives_the_numbers_of_the_plain_one():
    maps = [racer.load(name).maps[0] for name in ("g-track-1", "corkscrew")] * 200
    state, random = Telemetry.blank(len(maps)), np.random.default_rng(0)
    for name, size in {"from_start": 4000, "speed_x": 300, "track_pos": 2, "angle": 4}.items():
        getattr(state, name)[:] = random.uniform(-size, size, len(maps))
    plain, native = Atlas(maps, with_sketches=True), NativeAtlas(maps, with_sketches=True)
    for atlas in (plain, native):
        atlas.use_sketches(np.arange(len(maps)) % 3 == 0)
    for atlas in (native, pickle.loads(pickle.dumps(native))):
        for look_up in ("lookahead", "terrain", "limits", "centre_here"):
            np.testing.assert_allclose(getattr(atlas, look_up)(state), getattr(plain, look_up)(state), 0, 1e-12)
        np.testing.assert_allclose(atlas.clearance(state, 1.5), plain.clearance(state, 1.5), 0, 1e-12)


def test_a_sketched_episode_tells_no_grip_and_no_hills():
    with closing(gymnasium.make_vec(ID, 40, observation=("terrain", "conditions"), sketch_share=0.5)) as env:
        observation, _ = env.reset(seed=0, options={"start": {"from_start": 700}})
    sketched = observation[:, -3] == 1
    assert 10 < sketched.sum() < 30 and not observation[sketched, :14].any() and observation[~sketched, 12].all()


@pytest.mark.parametrize(("approach", "waits"), [(45, True), (0, False), (-45, False)])
def test_a_spun_car_waits_for_a_car_that_is_coming(approach, waits):
    """It stands across the road with its nose to the right, so the field comes from its right."""
    recovery, state = Recovery(1.0), Telemetry(Telemetry.blank(1).data[0])
    state.angle[...], state.track_pos[...], state.tick[...] = 1.6, 0.9, 0.02
    for tick in range(40):
        state.opponents[:] = 200
        state.opponents[27] = 90 - approach * 0.02 * tick
        controls = recovery.controls(state)
    assert (controls[BRAKE] == 1) == waits
