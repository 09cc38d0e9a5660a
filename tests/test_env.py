import os
import shutil
import signal
import tempfile
from contextlib import closing

import gymnasium
import numpy as np
import psutil
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import alive, family

import racer
from racer.policies.flat_env import FlatEnv, make_vector
from sim_bridge.errors import RacerError
from sim_bridge.torcs.catalog import find_track

ID = "sim_bridge/Torcs-v0"
AHEAD, BRAKING = np.array([0, 1], np.float32), np.array([0, -1], np.float32)
both_transports = pytest.mark.parametrize("transport", ["batch", "udp"])


def run_out(env, action, **reset):
    env.reset(**reset)
    total = 0
    while True:
        _, reward, terminated, truncated, info = env.step(action)
        total += reward
        if terminated or truncated:
            return terminated, truncated, info, total


def torcs_pid(env, unit=0):
    engine = getattr(env.unwrapped, "vector", env.unwrapped).engines.members[unit].engine
    return (getattr(engine, "server", None) or engine).process.pid


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        (ID, {}),
        (ID, {"transport": "udp", "observation": ("classic", "lookahead", "opponents"), "opponents": ["berniw"]}),
        (ID, {"observation": ("motion", "ranges"), "actions": "discrete", "noisy": True, "random_starts": 0.5}),
        ("sim_bridge/TorcsStop-v0", {}),
    ],
)
def test_both_checkers_pass(name, settings):
    from stable_baselines3.common import env_checker

    with gymnasium.make(name, **settings) as env:
        check_env(env.unwrapped, skip_render_check=True)
        env_checker.check_env(env.unwrapped)


def test_stable_baselines_trains_on_it_unchanged():
    from stable_baselines3 import TD3

    with gymnasium.make(ID) as env:
        model = TD3("MlpPolicy", env, seed=0)
        before = model.actor.mu[0].weight.clone()
        model.learn(140)
    assert (model.actor.mu[0].weight != before).any()


def test_the_transports_agree_to_the_last_digit():
    rows = []
    for transport in ("batch", "udp"):
        with gymnasium.make(ID, transport=transport, observation=("classic", "motion", "lookahead")) as env:
            rows.append(
                [
                    env.reset()[0],
                    *(env.step(np.array([np.sin(step / 3) / 9, 0.9], np.float32))[0] for step in range(40)),
                ]
            )
    np.testing.assert_array_equal(*rows)


def test_a_flying_lap_is_the_same_in_a_batch_and_over_udp():
    driver, laps = racer.load("g-track-1"), []
    with closing(make_vector(ID, 1, **vars(driver.interface), track_limit=3, damage_limit=1e3)) as env:
        flat_env = FlatEnv(env)
        observation = flat_env.reset(np.ones(1, bool))
        while len(laps) < 2:
            observation, _, terminated, _, info = flat_env.step(driver.policy.actions(observation))
            laps += [info["lap_time"][0]] * bool(info["lap_time"][0])
            assert not terminated
    assert laps[1] == pytest.approx(racer.evaluate(driver, laps=2, robots=False)[0]["laps"][1]["time"], rel=0.005)


@pytest.mark.parametrize("track", ["g-track-1", "corkscrew"])
def test_one_batched_car_never_affects_another(track):
    """The cars weave into barriers and the pit wall, whose collisions go through a library with a memory."""
    cars, lenient = (
        12,
        {"track_limit": 99, "damage_limit": 1e9, "end_on_foul": False, "end_backwards": False, "stall_time": 99},
    )
    places, steering = np.linspace(-150, 150, cars), np.resize([0.25, -0.25, 0.1, -0.1], cars)

    def drive(chosen):
        with closing(gymnasium.make_vec(ID, len(chosen), track=track, **lenient)) as env:
            env.reset(options={"start": {"from_start": places[chosen], "speed": 120}})
            for _ in range(60):
                env.step(np.stack([steering[chosen], np.ones(len(chosen))], 1))
            return env.telemetry.copy()

    together = drive(np.arange(cars))
    assert (together.damage > 0).sum() > cars / 2
    np.testing.assert_array_equal(drive(np.arange(cars)[::-1]).data[::-1], together.data)
    for car in (4, 5):
        np.testing.assert_array_equal(drive([car]).data[0], together.data[car])


def test_a_car_starts_at_any_place_and_speed():
    with gymnasium.make(ID, track="b-speedway") as env:  # steeply banked
        env.reset(options={"start": {"from_start": 900, "speed": 200, "track_pos": 0.3}})
        state = env.unwrapped.telemetry
        assert (state.from_start, state.speed_x, state.track_pos, state.z) == pytest.approx(
            (901, 200, 0.3, 0.34), rel=0.1
        )
        assert not any(env.step(AHEAD)[2] for _ in range(5))


@both_transports
@pytest.mark.parametrize(
    ("settings", "action", "ending", "seconds"),
    [
        ({"time_limit": 2}, AHEAD, "time_limit", 2),
        ({"crawl_speed": 0, "stall_time": 3, "control_period": 0.2}, BRAKING, "stalled", 3),
        ({}, AHEAD, "off_track", None),
        ({"track_limit": 9, "end_on_foul": False}, AHEAD, "crash", None),
        ({"track_limit": 9, "damage_limit": 1e9}, AHEAD, "foul", None),
        (
            {"track": "e-track-5", "track_limit": 9, "traction_slip": 0},
            np.array([1, 1], np.float32),
            "backwards",
            None,
        ),
    ],
)
def test_crashes_terminate_and_time_limits_truncate(transport, settings, action, ending, seconds):
    with gymnasium.make(ID, transport=transport, **settings) as env:
        terminated, truncated, info, metres = run_out(env, action)
    assert (info["ending"], terminated, truncated) == (ending, ending != "time_limit", ending == "time_limit")
    assert metres == pytest.approx(info["distance"])
    assert seconds is None or info["seconds"] == pytest.approx(seconds, abs=0.25)


def test_the_classic_and_the_users_own_reward():
    with (
        gymnasium.make(ID, reward="classic") as classic,
        gymnasium.make(ID, reward=lambda step: step.after.speed_x - step.before.speed_x) as own,
    ):
        classic.reset(), own.reset()
        start = own.unwrapped.telemetry.speed_x
        gains = [(classic.step(AHEAD)[1], own.step(AHEAD)[1]) for _ in range(20)]
        state = classic.unwrapped.telemetry
    assert gains[-1][0] == pytest.approx(
        state.speed_x * (np.cos(state.angle) - abs(np.sin(state.angle)) - abs(state.track_pos))
    )
    assert sum(gain for _, gain in gains) == pytest.approx(state.speed_x - start)


@both_transports
def test_a_vector_resets_a_car_on_the_step_after_its_end(transport):
    with closing(gymnasium.make_vec(ID, 2, transport=transport, crawl_speed=0, stall_time=1)) as env:
        first, _ = env.reset()
        while not env.step(np.stack([AHEAD, BRAKING]))[2][1]:
            pass
        observation, rewards, *_ = env.step(np.stack([AHEAD, AHEAD]))
    np.testing.assert_array_equal(observation[1], first[1])
    assert rewards[1] == 0 < rewards[0]


@both_transports
def test_torcs_is_relaunched_every_n_episodes(transport):
    with gymnasium.make(ID, transport=transport, relaunch_every=3) as env:
        pids = [(env.reset(), torcs_pid(env))[1] for _ in range(7)]
    assert [pids.count(pid) for pid in dict.fromkeys(pids)] == [3, 3, 1]
    assert not any(map(psutil.pid_exists, pids))


@both_transports
@pytest.mark.parametrize(("blow", "cause"), [(signal.SIGKILL, "SIGKILL"), (signal.SIGSTOP, "did not answer")])
def test_a_dead_or_hung_torcs_truncates_and_is_relaunched(transport, blow, cause, caplog):
    with gymnasium.make(ID, transport=transport, patience=1) as env:
        env.reset()
        os.kill(old := torcs_pid(env), blow)
        *_, terminated, truncated, info = env.step(AHEAD)
        assert (terminated, truncated, info["ending"]) == (False, True, "fault") and cause in caplog.text
        assert run_out(env, AHEAD)[2]["distance"] > 30
        assert not psutil.pid_exists(old)


def test_it_gives_up_after_repeated_failures():
    with (
        gymnasium.make(ID) as env,
        pytest.raises(RacerError, match=r"(?s)Giving up after 4.*SIGKILL.*(last output|printed nothing)"),
    ):
        for _ in range(9):
            env.reset()
            os.kill(torcs_pid(env), signal.SIGKILL)
            env.step(AHEAD)


def test_ten_at_once_and_nothing_left_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    descriptors, earlier = psutil.Process().num_fds(), set(family())
    with closing(gymnasium.make_vec(ID, 10, transport="udp")) as env:
        env.reset()
        children = set(family()) - earlier
        os.kill(torcs_pid(env, 3), signal.SIGKILL)
        steps = [env.step(np.tile(AHEAD, (10, 1))) for _ in range(10)]
    assert np.flatnonzero(steps[0][3]).tolist() == [3]
    distances = steps[-1][4]["distance"]
    assert 0 < distances[3] < distances[0] == distances[9]
    assert len(children) == 10 and not any(map(alive, children))
    assert not list(tmp_path.iterdir()) and psutil.Process().num_fds() <= descriptors


@both_transports
def test_track_and_car_change_on_reset(transport):
    with gymnasium.make(ID, transport=transport) as env:
        env.reset()
        env.reset(options={"track": "Aalborg", "car": "car1-ow1"})
        assert (env.unwrapped.telemetry.from_start, env.unwrapped.telemetry.fuel) == pytest.approx(
            (2562.5, 100), abs=0.2
        )


def test_fuel_and_setup(tmp_path, caplog):
    setup = '<params name="s"><section name="Gearbox"><section name="gears"><section name="1">'
    setup += '<attnum name="ratio" val="{}"/></section></section></section></params>'
    (file := tmp_path / "setup.xml").write_text(setup.format(2))
    with gymnasium.make(ID, fuel=20, setup=file) as env:
        env.reset()
        assert (
            env.unwrapped.telemetry.fuel == pytest.approx(20, abs=0.1) and env.unwrapped.vector.car_spec.ratios[0] == 9
        )
    file.write_text(setup.format(77))
    with gymnasium.make(ID, setup=file) as env:
        assert env.unwrapped.vector.car_spec.ratios[0] == 5 * 4.5 and "ratio from 77 to 5" in caplog.text
    with pytest.raises(RacerError, match="limits"):
        gymnasium.make(ID, fuel=500)


def test_a_users_own_track_works_and_a_broken_one_is_explained(tmp_path):
    (folder := tmp_path / "my track").mkdir()
    with pytest.raises(RacerError, match=r"my track\.xml is missing"):
        gymnasium.make(ID, track=folder)
    shutil.copy(find_track("g-track-1").file, file := folder / "my track.xml")
    assert racer.evaluate("g-track-1", track=str(folder), laps=1, robots=False)[0]["finished"]
    text = file.read_text()
    for broken, cause in (
        (text[: len(text) // 2], "not valid XML"),
        (text.replace('"lft"', '"rgt"', 1), "no closed circuit"),
    ):
        file.write_text(broken)
        with pytest.raises(RacerError, match=cause):
            gymnasium.make(ID, track=folder)


def test_bad_actions_and_settings_are_named():
    with gymnasium.make(ID) as env:
        env.reset()
        with pytest.raises(RacerError, match="NaN"):
            env.step(np.array([np.nan, 0], np.float32))
    for settings, cause in (
        ({"trak": "x"}, "track"),
        ({"angles": [0]}, "19 numbers"),
        ({"transport": "batch", "connect": "localhost:1"}, "udp"),
    ):
        with pytest.raises(RacerError, match=cause):
            gymnasium.make(ID, **settings)


def test_the_top_down_picture_shows_where_the_road_is():
    with gymnasium.make(ID, observation=("topdown",), track="forza") as env:
        centres = [
            env.reset(options={"start": {"from_start": 50, "track_pos": side}})[0]["image"][28, :, 0].argmax()
            for side in (0.9, -0.9)
        ]
    assert centres[0] > 16 and centres[1] < 15  # from the left edge, the road lies to the right


def test_a_car_whose_physics_blows_up_is_eliminated_and_harms_no_other(monkeypatch):
    def drive(first_fuel):
        with closing(gymnasium.make_vec(ID, 2, observation=("motion", "ranges", "lookahead"))) as env:
            start = env.engines.start

            def start_spoilt(commands, relaunch):
                commands["fuel"][0] = first_fuel
                start(commands, relaunch)

            with monkeypatch.context() as patch:
                patch.setattr(env.engines, "start", start_spoilt)
                env.reset(seed=0)
            return [env.step(np.array([AHEAD, AHEAD])) for _ in range(20)]

    steps, sound_steps = drive(np.inf), drive(0)
    assert [ending for *_, info in steps for ending in info["ending"] if ending] == ["eliminated"]
    assert all(np.isfinite(observation).all() and np.isfinite(rewards).all() for observation, rewards, *_ in steps)
    assert np.array_equal(steps[-1][0][1], sound_steps[-1][0][1])
