"""The reward `pace`, retries, varied starts, same-step autoreset and forked workers."""

import multiprocessing
from contextlib import closing

import gymnasium
import numpy as np
import pytest

from sim_bridge import RacerError

ID = "sim_bridge/Torcs-v0"
AHEAD, BRAKING = np.array([0, 1], np.float32), np.array([0, -1], np.float32)


def test_pace_is_progress_per_control_period_less_the_costs():
    costs = {"crash": -7, "damage": -0.03, "steering": -5}
    with gymnasium.make(ID, reward="pace", track_limit=9, end_on_foul=False, reward_terms=costs) as env:
        info = env.reset(options={"start": {"from_start": 50, "speed": 150}})[1]
        previous_steering, terminated, periods = 0, False, set()
        while not terminated:
            before, seconds, steering = env.unwrapped.telemetry, info["seconds"], 0.25 + 0.125 * (len(periods) % 2)
            _, reward, terminated, _, info = env.step(np.array([steering, 1], np.float32))
            after, period = env.unwrapped.telemetry, info["seconds"] - seconds
            fines = 7 * terminated + 0.03 * (after.damage - before.damage) + 5 * (steering - previous_steering) ** 2
            assert reward == pytest.approx((after.raced - before.raced) * 0.1 / period - fines)
            previous_steering = steering
            periods.add(period)
    assert info["ending"] == "crash" and after.damage > 100 and max(periods) > 0.101


def test_pace_fines_a_car_for_each_metre_inside_the_margin():
    def first_reward(track_pos, **settings):
        with gymnasium.make(ID, reward="pace", track_limit=0.5, **settings) as env:
            env.reset(options={"start": {"from_start": 50, "track_pos": track_pos}})
            return env.step(AHEAD)[1]

    # The road is 15 m wide, so at 0.4 the car is 0.75 m from the track limit.
    fines = [first_reward(place) - first_reward(place, margin=1, reward_terms={"margin": -4}) for place in (0.0, 0.4)]
    assert fines == pytest.approx([0, 4 * 0.25], abs=0.02)


def drive_out(env, action):
    """The places of an episode's steps, and its ending."""
    places, ended = [], False
    while not ended:
        _, _, terminated, truncated, info = env.step(action)
        places.append(info["from_start"])
        ended = terminated or truncated
    return np.array(places), info["ending"]


def test_a_retry_starts_shortly_before_the_crash():
    with gymnasium.make(ID, retries=1) as env:
        env.reset(options={"start": {"from_start": 10, "speed": 130}})
        places, ending = drive_out(env, AHEAD)
        restart = env.reset()[1]["from_start"]
        steps_back = len(places) - 1 - np.abs(places - restart).argmin()
        assert ending == "off_track" and 15 <= steps_back <= 32 < len(places) - 20
        assert env.unwrapped.telemetry.speed_x > 100
        assert drive_out(env, AHEAD)[0][-1] == pytest.approx(places[-1], abs=6)  # the same mistake ends the same way


@pytest.mark.parametrize(
    ("settings", "first_reset", "second_reset"),
    [
        ({"retries": 0}, {}, {}),
        ({"retries": 1, "time_limit": 4}, {}, {}),
        ({"retries": 1}, {"options": {"start": {"track_pos": 0.9, "angle": -0.5, "speed": 100}}}, {}),
        ({"retries": 1}, {}, {"seed": 0}),
    ],
    ids=["switched off", "no crash", "a crash that came too soon", "a seeded reset"],
)
def test_there_is_no_retry_after(settings, first_reset, second_reset):
    with gymnasium.make(ID, **settings) as env:
        grid = env.reset()[1]["from_start"]
        env.reset(**first_reset)
        drive_out(env, AHEAD)
        assert env.reset(**second_reset)[1]["from_start"] == grid


def test_varied_and_flying_starts():
    with closing(gymnasium.make_vec(ID, 3)) as env:
        env.reset(options={"variation": [0, 1, 0.5], "flying": [0, 0, 1]})
        state = env.telemetry
        assert state.fuel[1] == pytest.approx(0.97 * state.fuel[0], rel=1e-3)
        assert state.from_start[1] == state.from_start[0]
        assert state.from_start[2] == pytest.approx(env.track_lengths[2] - 400, abs=2) and state.speed_x[2] > 50


@pytest.mark.parametrize("transport", ["batch", "udp"])
def test_same_step_autoreset_gives_what_a_reset_by_hand_does(transport):
    settings, actions = {"transport": transport, "crawl_speed": 0, "stall_time": 1}, np.stack([AHEAD, BRAKING])
    with (
        closing(gymnasium.make_vec(ID, 2, autoreset_mode="SameStep", **settings)) as automatic,
        closing(gymnasium.make_vec(ID, 2, autoreset_mode="Disabled", **settings)) as manual,
    ):
        automatic.reset(seed=0), manual.reset(seed=0)
        ends = 0
        for _ in range(25):
            *results, info = automatic.step(actions)
            *expected, expected_info = manual.step(actions)
            if (ended := expected[2]).any():
                assert info["_final_obs"].tolist() == [False, True] and info["final_obs"][0] is None
                np.testing.assert_array_equal(info["final_obs"][1], expected[0][1])
                assert info["final_info"]["ending"][1] == "stalled" and info["final_info"]["seconds"][1] >= 1
                expected[0], expected_info = manual.reset(options={"reset_mask": ended})
                ends += 1
            np.testing.assert_equal(results, expected)
            np.testing.assert_equal(info["seconds"], expected_info["seconds"])
    assert ends == 2


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_cannot_render_its_parents_race():
    def work():
        with pytest.raises(RacerError, match="copied by fork"):
            env.render()
        env.close()

    with gymnasium.make(ID, render_mode="rgb_array") as env:
        env.reset()
        (worker := multiprocessing.get_context("fork").Process(target=work)).start()
        worker.join(60)
        assert worker.exitcode == 0
        assert env.render().std() > 10 and env.step(AHEAD)[4]["ending"] == ""
