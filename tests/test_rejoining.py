"""With race_seconds, a car whose episode ends rejoins a race that goes on."""

from contextlib import closing

import numpy as np
import pytest

from sim_bridge.envs.vector import TorcsVectorEnv
from sim_bridge.errors import RacerError

FIRST = np.array([True, False, False])


def pack(**settings):
    usual = {"cars_per_race": 3, "observation": ["motion"], "autoreset_mode": "Disabled", "race_seconds": 30}
    return closing(TorcsVectorEnv(3, **usual | settings))


def along_the_road(env):
    state = env.telemetry
    return np.column_stack([2 * state.angle - 0.3 * (state.track_pos - [-0.5, 0, 0.5]), np.full(3, 0.3)])


def drive(env, steps):
    for _ in range(steps):
        result = env.step(along_the_road(env))
    return result


def test_the_other_cars_drive_on_exactly_as_if_nothing_had_happened():
    start = {"from_start": [1000, 200, 400], "speed": 80}
    with pack(track_limit=9) as disturbed, pack(track_limit=9) as calm:
        for env in (disturbed, calm):
            env.reset(seed=0, options={"start": start})
            drive(env, 5)
        disturbed.reset(options={"reset_mask": FIRST})
        gaps = disturbed.telemetry.from_start[1:] - disturbed.telemetry.from_start[0]
        assert ((gaps > 12 - 2) & (gaps < 45 + 220)).any() and disturbed.telemetry.speed_x[0] > 60
        assert disturbed.scorer.seconds.tolist() == [0, *calm.scorer.seconds[1:]]
        for env in (disturbed, calm):
            drive(env, 2)
        for name in ("x", "y", "speed_x", "raced", "lap_time"):
            np.testing.assert_equal(getattr(disturbed.telemetry, name)[1:], getattr(calm.telemetry, name)[1:])


def test_a_crash_ends_one_episode_and_the_clock_ends_them_all():
    with pack(race_seconds=6, time_limit=4.5, opponents=["bt"]) as env:
        env.reset(seed=0)
        endings = []
        while not (endings and endings[-1][1].all()):
            actions = along_the_road(env)
            actions[0, 0] = 1  # into the wall
            _, _, terminated, truncated, info = env.step(actions)
            if (ended := terminated | truncated).any():
                endings.append((info["ending"].tolist(), ended))
                env.reset(options={"reset_mask": ended})
        assert endings[0][1].tolist() == FIRST.tolist() and "race_restart" not in endings[0][0]
        assert "race_restart" in endings[-1][0] and env.telemetry.speed_x.max() < 5  # on the grid again


def test_a_rejoined_car_is_sound_and_touches_nobody():
    with pack(opponents=["inferno", "bt"], random_starts=1, reward_terms={"contact": -1e6}) as env:
        env.reset(seed=3)
        for turn in range(30):
            env.reset(options={"reset_mask": np.roll([True, True, False], turn)})
            _, rewards, _, _, _ = drive(env, 2)
            assert (rewards > 0).all() and not env.telemetry.damage.any()


def test_a_rejoined_car_has_room_to_brake_for_cars_that_stand():
    gaps = []
    with pack() as env:
        env.reset(seed=0, options={"start": {"from_start": [1000, 200, 900], "speed": 0}})
        for _ in range(30):
            env.reset(options={"reset_mask": FIRST})
            state = env.telemetry
            gaps.append(((state.from_start[1:] - state.from_start[0]) % env.track_lengths[0]).min())
            assert gaps[-1] > 10 + (state.speed_x[0] / 3.6) ** 2 / (2 * 14)
    assert max(gaps) > 80


def test_a_car_that_has_lost_the_others_is_truncated():
    with pack() as env:
        env.reset(seed=0, options={"start": {"from_start": [1000, 200, 220], "speed": 80}})
        assert not any(drive(env, 1)[3].any() for _ in range(23))
        assert ["alone", "", ""] in (drive(env, 1)[4]["ending"].tolist() for _ in range(2))


def test_without_race_seconds_a_race_still_starts_as_one():
    with pack(race_seconds=0) as env:
        env.reset(seed=0)
        with pytest.raises(RacerError, match="the same for all the cars of a race"):
            env.reset(options={"reset_mask": FIRST})


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_automatic_resets_go_through_many_races(mode):
    with pack(autoreset_mode=mode, race_seconds=1, random_starts=1, time_limit=3) as env:
        env.reset(seed=0)
        random, restarts = np.random.default_rng(0), 0
        for _ in range(400):
            *_, info = env.step(random.choice([-1.0, 1.0], (3, 2)))
            restarts += "race_restart" in list(info.get("final_info", info).get("ending", []))
        assert restarts > 10


def test_a_plain_reset_starts_a_new_race():
    with pack() as env:
        env.reset(seed=0)
        drive(env, 20)
        env.reset()
        assert env.telemetry.speed_x.max() < 5
