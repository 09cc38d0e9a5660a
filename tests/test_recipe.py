"""The parts of the default recipe: the setback, the margin, late replies and varied trials."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest
from pytest import approx

from racer.collect.candidates import Candidate, Heat, HeatResult
from racer.collect.collector import Collector
from racer.policies.shapes import Shapes
from racer.replay.setback import SetbackAdder
from racer.replay.transitions import joined
from racer.training.layers import build_config
from sim_bridge.road.atlas import Atlas

ID = "sim_bridge/Torcs-v0"


def test_the_learner_is_told_where_the_previous_steering_is():
    values = {"interface": {"observation": ["ranges", "motion", "limits"]}, "net": {"frame_stack": 2}}
    with closing(Collector(build_config("fast", values | {"loop": {"cars": 1}}), (0,))) as collector:
        world = collector.flat_env
        world.reset(np.ones(1, bool), 0)
        world.step(np.array([[0.5, 1]], np.float32))
        observation = world.step(np.array([[-0.25, 1]], np.float32))[0]
    assert observation[0, collector.env_info.shapes.previous_steering] == -0.25


def episode_through(adder, rewards, crash=True):
    parts = []
    for step, reward in enumerate(rewards):
        last, here = np.array([step == len(rewards) - 1]), np.array([[float(step)]])
        parts.append(adder.add(here, here, np.array([float(reward)]), here + 1, last & crash, last))
    return joined(parts)


def test_a_crash_goes_back_and_hands_back_what_was_earned():
    adder = SetbackAdder(Shapes(1, 1), 1, 1, 0.5, setback=3)
    made = episode_through(adder, [100, 8, 4, -6])
    assert made.reward.tolist() == [100, 8, 4, -6 - 0.5 * (8 + 0.5 * 4)]
    assert made.discount.tolist() == [0.5] * 4 and made.next_observation[:, 0].tolist() == [1, 2, 3, 1]
    young = episode_through(adder, [8, 4]).rows(-1)  # it must not reach into the last episode, and waits a step
    assert (young.reward, young.discount, young.next_observation[0]) == (4 - 0.25 * (8 + 2), 0.25, 0)
    out_of_time = episode_through(adder, [8, 4], crash=False).rows(-1)
    assert (out_of_time.reward, out_of_time.discount, out_of_time.next_observation[0]) == (4, 0.5, 2)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("track", ["g-track-1", "aalborg"])
def test_the_clearance_runs_out_where_torcs_voids_the_lap(track, side):
    cars = 60
    settings = {"track": track, "track_limit": 9, "damage_limit": 1e4, "control_period": 0.02}
    with closing(gymnasium.make_vec(ID, cars, autoreset_mode="Disabled", **settings)) as env:
        atlas, places = Atlas(env.maps), np.linspace(0, env.track_lengths[0], cars, endpoint=False)
        env.reset(options={"start": {"from_start": places, "track_pos": 0.7 * side, "angle": -0.1 * side, "speed": 40}})
        at_the_foul = np.full(cars, np.nan)
        for _ in range(250):
            ending = env.step(np.zeros((cars, 2), np.float32))[-1]["ending"]
            first = (ending == "foul") & np.isnan(at_the_foul)
            at_the_foul[first] = atlas.clearance(env.telemetry, 9)[first]
    at_the_foul = at_the_foul[~np.isnan(at_the_foul)]
    assert len(at_the_foul) >= 10 and abs(np.median(at_the_foul)) < 0.25 and np.quantile(at_the_foul, 0.9) < 0.4


def test_the_margin_costs_only_inside_it():
    def reward(track_pos, margin):
        with gymnasium.make(ID, reward="pace", margin=margin, reward_terms={"margin": -3}, track_limit=1) as env:
            env.reset(options={"start": {"from_start": 50, "track_pos": track_pos, "speed": 100}})
            return env.step(np.zeros(2, np.float32))[1]

    assert reward(0.5, 1) == reward(0.5, 0)
    assert reward(0.9, 0) - reward(0.9, 1) == approx(3 * (1 - 0.1 * 7.5), abs=0.05)  # the road is 15 m wide


def test_late_replies_hold_the_controls_in_episodes_and_varied_races_only():
    options = {"race_laps": [0, 1, 1], "variation": [0, 0.5, 0]}
    with closing(gymnasium.make_vec(ID, 3, late_replies=1.0, crawl_speed=0)) as env:
        env.reset(seed=0, options=options)
        assert env.telemetry.fuel[1] < env.telemetry.fuel[2] - 1
        for pedal in [1] * 12 + [-1] * 10:
            env.step(np.array([[0, pedal]] * 3, np.float32))
        assert (env.telemetry.speed_x > 40).tolist() == [True, True, False]


def test_a_flying_lap_is_timed_from_the_line():
    with gymnasium.make(ID, track="e-track-5") as env:
        env.reset(options={"race_laps": 1, "variation": 0.5, "flying": True})
        info, crossed_at = {"lap_time": 0}, None
        while not info["lap_time"]:
            state = env.unwrapped.telemetry
            action = [4 * state.angle - 0.6 * state.track_pos, (110 - state.speed_x) / 20]
            _, _, terminated, _, info = env.step(np.clip(action, -1, 1).astype(np.float32))
            assert not terminated
            if crossed_at is None and info["from_start"] < 100:
                crossed_at = info["seconds"]
    assert crossed_at > 5 and info["lap_time"] == approx(info["seconds"] - crossed_at, abs=0.12)


def test_a_driver_that_always_gets_round_outranks_a_quicker_one():
    def trial(*results):
        return Candidate(None, 0, [Heat(0, 0)] * len(results), [HeatResult(0, *each) for each in results]).trial()

    steady, lucky = trial((1, 61), (1, 61), (1, 61)), trial((1, 60), (1, 60), (0.9, np.inf))
    uneven = trial((1, 60), (1, 62), (1, 62))
    assert steady.score > uneven.score > lucky.score and uneven.figures["eval/lap_time"] == 60
