"""Races of several cars in the batch, and ghosts."""

from contextlib import closing
from dataclasses import asdict

import gymnasium
import numpy as np
import pytest
from helpers import TINY
from pettingzoo.test import parallel_api_test, parallel_seed_test

import racer
from racer.training.layers import build_config
from racer.training.run_folder import RunFolder
from sim_bridge.errors import RacerError
from sim_bridge.multi_agent import parallel_env

ID = "sim_bridge/Torcs-v0"
LENIENT = {"track_limit": 99, "damage_limit": 1e9, "end_on_foul": False, "end_backwards": False, "stall_time": 99}
STRAIGHT = {"track": "e-track-4", **LENIENT}  # it begins with a long one


def races(cars, **settings):
    return closing(gymnasium.make_vec(ID, cars, autoreset_mode="Disabled", **settings))


def drive(env, steps, steering=0.0, pedal=1.0):
    actions = np.stack(np.broadcast_arrays(steering, pedal, np.zeros(env.num_envs))[:2], 1)
    return [env.step(actions) for _ in range(steps)]


def field_of(env):
    """The telemetry of every car of the first race, the robots' too."""
    return env.engines.members[0].engine._latest.telemetry


def test_cars_collide_and_one_race_never_affects_another():
    places = np.array([[30, 50, 70], [300, 310, 322], [900, 908, 930], [30, 42, 90]], float)
    speeds, steering = np.array([170, 100, 40]), np.array([0, 0.03, 0.2, -0.1])

    def run(chosen):
        with races(3 * len(chosen), cars_per_race=3, observation=("opponents", "traffic"), **LENIENT) as env:
            env.reset(options={"start": {"from_start": places[chosen].ravel(), "speed": np.tile(speeds, len(chosen))}})
            observation = drive(env, 50, steering[chosen].repeat(3))[-1][0]
            return np.concatenate([env.telemetry.data, observation], 1).reshape(len(chosen), 3, -1), env.telemetry

    together, telemetry = run(np.arange(4))
    assert (telemetry.damage > 0).sum() > 8
    np.testing.assert_array_equal(run(np.arange(4)[::-1])[0][::-1], together)
    np.testing.assert_array_equal(run([2])[0][0], together[2])


def test_a_car_in_the_slipstream_is_quicker():
    with races(4, cars_per_race=2, **STRAIGHT) as env:
        start = {"from_start": [20, 35, 20, 35], "track_pos": [0, 0, -0.6, 0.6], "speed": 240}
        env.reset(options={"start": start})
        drive(env, 15)
        towed, leader, beside, _ = env.telemetry.speed_x
    assert towed > beside + 1 and leader == pytest.approx(beside, abs=0.5)


def test_a_race_among_robots_is_the_same_in_a_batch_and_over_udp():
    rows = []
    for transport in ("batch", "udp"):
        settings = {"opponents": ["berniw", "bt"], "grid": 3, "observation": ("classic", "opponents", "traffic")}
        with races(1, transport=transport, **settings, **LENIENT) as env:
            env.reset()
            steps = drive(env, 45, 0.02)
            rows.append(np.concatenate([observation for observation, *_ in steps]))
    assert rows[0][:, 29:65].min() < 0.05
    np.testing.assert_allclose(*rows, atol=1e-6)


def test_robots_drive_on_from_wherever_they_are_put():
    """berniw and inferno look for the cars only near where they last saw them."""
    with races(1, opponents=["berniw", "inferno", "olethros", "bt"], transport="batch", **LENIENT) as env:
        for from_start in (1500, 300, 1100):
            env.reset(options={"start": {"from_start": from_start, "speed": 60, "track_pos": 0.95}})
            began = field_of(env).from_start[1:].copy()
            drive(env, 70, pedal=-1)
            robots = field_of(env)
            assert np.abs(began - from_start).max() < 110 and len(set(began.round())) == 4
            assert (robots.speed_x[1:] > 60).all() and np.abs(robots.track_pos[1:]).max() < 1.1


def test_a_saved_driver_drives_as_an_opponent_as_it_does_alone():
    driver, slow_start = racer.load("allrounder"), {"pedal": -1.0}
    with closing(driver.make_env(track="g-track-1")) as alone:
        observation, _ = alone.reset()
        for _ in range(80):
            observation = alone.step(driver.act(observation))[0]
        expected = float(alone.unwrapped.telemetry.raced)
    with races(2, opponents=[driver], grid=2, **LENIENT) as env:
        env.reset()
        drive(env, 80, **slow_start)
        assert field_of(env).raced[[0, 2]] == pytest.approx([expected] * 2, abs=0.05) and expected > 200
        assert list(env.telemetry.position) == [2, 2]


@pytest.mark.parametrize(("across", "touches"), [(0.6, False), (0.0, True)])
def test_a_pass_earns_forty_metres_and_a_contact_is_noticed(across, touches):
    totals = {}
    for term in ("passing", "contact", "closeness"):
        with races(2, cars_per_race=2, reward="none", reward_terms={term: 1}, **STRAIGHT) as env:
            env.reset(options={"start": {"from_start": [20, 50], "speed": [150, 60], "track_pos": [across, 0]}})
            totals[term] = sum(rewards for _, rewards, *_ in drive(env, 25, pedal=0.2))
    assert (totals["contact"] > 0).tolist() == (totals["closeness"] > 0.9).tolist() == [touches] * 2
    assert touches or totals["passing"] == pytest.approx([40, -40])


def test_the_threat_warns_of_a_car_in_the_way_and_shows_the_way_out():
    settings = {"observation": ["threat"], "reward": "none", "reward_terms": {"threat": 1}}
    with races(6, cars_per_race=2, **settings, **STRAIGHT) as env:
        # The first of each pair closes on the second from behind and to the left, from further left, and not at all.
        across, speeds = [0.25, 0, 0.7, 0, 0.25, 0], [130, 80, 130, 80, 80, 80]
        env.reset(options={"start": {"from_start": [20, 46] * 3, "speed": speeds, "track_pos": across}})
        observation, rewards, *_ = drive(env, 9, pedal=0.0)[-1]
        assert not env.telemetry.damage.any()
    _, by_going_left, by_going_right, by_braking = observation[0]
    assert rewards[0] > 0.3 and by_going_left < 0 < by_going_right and by_braking <= 0
    assert rewards[1] < rewards[0] / 2 and rewards[2:].max() < 0.05
    assert observation[:, 0] == pytest.approx(3 * rewards, abs=0.1)  # its tracker is a step older


def test_the_end_of_one_car_restarts_its_race_and_no_other():
    with closing(gymnasium.make_vec(ID, 4, cars_per_race=2, random_starts=1)) as env:
        env.reset(options={"start": {"from_start": [20, 60] * 2, "speed": 80}})
        while not (info := drive(env, 1, np.array([1, 0, 0, 0]))[0][4])["ending"][0]:
            pass
        assert list(info["ending"]) == ["off_track", "race_restart", "", ""]
        assert list(drive(env, 1)[0][4]["seconds"] > 0) == [False, False, True, True]
        assert 8 < abs(np.diff(env.telemetry.from_start[:2])[0]) < 26
        with pytest.raises(RacerError, match="the same for all the cars of a race"):
            env.reset(options={"reset_mask": np.array([True, False, False, False])})


def test_ghosts_show_in_the_sensors_and_end_a_blind_drivers_episode_again_on_its_retry():
    driver = racer.load("g-track-1")
    settings = asdict(driver.interface) | {"ghosts": 6, "random_starts": 1, "retries": 1, "track_limit": 1.5}
    crashes = [[] for _ in range(16)]
    with closing(gymnasium.make_vec(ID, 16, **settings)) as env:
        observation, _ = env.reset(seed=0)
        for _ in range(170):
            observation, *_, info = env.step(driver.act(observation))
            for car in np.flatnonzero((info["ending"] == "collision") & (info["seconds"] > 1.4)):
                assert env.telemetry.opponents[car].min() < 5.5 and env.telemetry.damage[car] == 0
                crashes[car].append(info["from_start"][car])
    repeated = [abs(places[1] - places[0]) < 8 for places in crashes if len(places) > 1]
    assert len(repeated) > 5 and np.mean(repeated) > 0.6  # a ghost may change its mind the second time


def test_pettingzoo_accepts_the_parallel_environment():
    with closing(parallel_env(3, opponents=["bt"], random_starts=0.5)) as env:
        parallel_api_test(env, num_cycles=150)
    parallel_seed_test(lambda: parallel_env(2, random_starts=1), num_cycles=20)


def test_an_agent_that_ends_stays_in_the_race_as_an_obstacle():
    with closing(parallel_env(2, track="e-track-4", track_limit=0.5)) as env:
        env.reset(options={"start": {"from_start": [60, 20], "speed": 100, "track_pos": [0.6, 0]}})
        _, _, terminations, _, infos = env.step({"car_0": [0, 1], "car_1": [0, 1]})
        assert terminations == {"car_0": True, "car_1": False} and infos["car_1"]["position"] == 2
        for _ in range(35):
            observations, *_, infos = env.step({"car_1": [0, 1]})
        assert list(observations) == env.agents == ["car_1"] and infos["car_1"]["position"] == 1
        assert env.vector.telemetry.speed_x[0] < 25
        with pytest.raises(RacerError, match="agents with actions"):
            env.step({"car_0": [0, 1]})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cars_per_race": 3}, "a multiple of cars_per_race"),
        ({"cars_per_race": 2, "transport": "udp"}, "Use the transport batch"),
        ({"ghosts": 2, "transport": "udp"}, "ghosts need the batch"),
        ({"opponents": ["bt"], "grid": 3}, "from 1 to 2"),
        ({"opponents": ["client:python -V {port}"]}, "a program drives one race from the grid"),
        ({"opponents": ["scripted"], "transport": "udp"}, "need the batch transport"),
    ],
)
def test_traffic_that_cannot_be_is_refused(settings, message):
    with pytest.raises(RacerError, match=message):
        gymnasium.make_vec(ID, 4, **settings)


def test_race_starts_from_a_solo_driver_that_drives_as_before(tmp_path):
    solo, loop = racer.load("g-track-1"), {"cars": 4, "trial_laps": 1, "trial_variants": 0}
    one_network = {"racecraft": 0, "cars_per_race": 1, "opponents": [], "episode": {"ghosts": 6}}
    wide = racer.load(
        racer.train("race", start_from="g-track-1", steps=32, loop=loop, out=tmp_path, **one_network).folder
    )
    assert wide.interface.observation == (*solo.interface.observation, "traffic", "threat", "tailgating", "attention")
    rows = np.random.default_rng(0).normal(size=(9, wide.policy.shapes.inputs)).astype(np.float32)
    old_rows, actions = rows[:, : solo.policy.shapes.inputs], wide.policy.actions(rows)
    np.testing.assert_allclose(actions, solo.policy.actions(old_rows), atol=1e-5)
    np.testing.assert_allclose(wide.policy.value(rows, actions), solo.policy.value(old_rows, actions), atol=1e-3)


def test_training_among_itself_a_robot_and_a_saved_driver(tmp_path):
    sim = {"opponents": ["g-track-1", "bt"], "cars_per_race": 2, "track": "dirt-5"}
    assert not any(build_config("fast", {"sim": {"opponents": [name]}}).sim.over_udp for name in ("g-track-1", "bt"))
    loop = TINY["loop"] | {"cars": 4, "trial_variants": 0}
    run = racer.train("race", steps=1200, out=tmp_path / "run", **TINY | {"loop": loop}, sim=sim, episode={"ghosts": 0})
    assert (
        RunFolder(run.folder).history()[-1]["train/n_updates"] > 0 and racer.resume(run.folder, steps=64).steps == 1264
    )
