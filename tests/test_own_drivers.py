"""Drivers that are not all ours: other libraries' policies, functions, pilots and a user's own terms."""

import json
import os
import re
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from helpers import ROOT, TINY
from PIL import Image
from racing_helpers import first_ticks

import racer
from racer.policies.shapes import Shapes
from racer.racing.entrants import entrant_of
from racer.racing.other_pilots import PilotWrapper
from racer.racing.runner import LocalRunner, RaceSettings
from racer.training.layers import build_config
from sim_bridge.scr.telemetry import STEER, Telemetry

SHORT_TRACK = "dirt-5"


def one_lap(driver, **settings):
    return racer.evaluate(driver, laps=1, robots=False, **settings)[0]


def follow_the_road(observation):
    """For the observation `classic`."""
    angle, track_pos, km_h = observation[0] * np.pi, observation[20], observation[21] * 300
    return [3 * angle - 0.5 * track_pos, 0.5 if km_h < 70 else -0.2]


def test_a_driver_acts_in_its_own_environment_and_has_a_short_repr():
    driver = racer.load("g-track-1")
    assert repr(driver).startswith("<Driver g-track-1: g-track-1 in car1-trb1") and len(repr(driver)) < 120
    with closing(driver.make_env()) as env:
        observation, _ = env.reset(seed=0)
        for _ in range(100):
            action = driver.act(observation)
            observation, _, terminated, _, info = env.step(action)
    assert action in env.action_space and not terminated and info["distance"] > 250
    np.testing.assert_allclose(driver.act([observation] * 3), [driver.act(observation)] * 3, atol=1e-5)
    with pytest.raises(racer.RacerError, match=r"shape \(5,\), but this driver observes"):
        driver.act(np.zeros(5))


def test_a_function_with_its_environment_drives_the_very_lap_of_the_driver_behind_it(tmp_path):
    ours = replace(racer.load("g-track-2"), maps=())  # so that both drive by the environment's map
    with closing(ours.make_env()) as env:
        theirs = racer.Driver.from_policy(lambda observation: ours.act(observation), env, name="theirs")
    expected = one_lap(ours)
    expected["driver"] = expected["standings"][0]["driver"] = "theirs"
    assert one_lap(theirs) == expected
    with pytest.raises(racer.RacerError, match="holds no code"):
        theirs.save(tmp_path / "theirs")
    assert not list(tmp_path.iterdir())


def test_a_recurrent_predictor_gets_its_state_back_and_pictures_as_its_environment_gives_them():
    calls = []

    class Counter:
        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            calls.append((observation, state, episode_start.tolist(), deterministic))
            return np.array([0]), ("memory", len(calls))

    settings = {"observation": ["topdown", "motion"], "actions": "discrete"}
    with closing(gymnasium.make("sim_bridge/Torcs-v0", **settings)) as env:
        first, _ = env.reset(seed=0)
        recording = first_ticks(racer.Driver.from_policy(Counter(), env), 150)
    assert [call[1:] for call in calls[:3]] == [
        (None, [True], True),
        (("memory", 1), [False], True),
        (("memory", 2), [False], True),
    ]
    seen = calls[0][0]
    assert seen["image"].dtype == np.uint8 and np.array_equal(seen["image"][0], first["image"])
    np.testing.assert_allclose(seen["state"][0], first["state"], atol=1e-3)
    assert Telemetry(recording.states).raced[-1] > 5  # action 0 is straight ahead, flat out


def test_a_stable_baselines3_model_sees_observations_normalised_as_in_its_training():
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

    settings = {"track": SHORT_TRACK, "actions": "throttle-brake", "control_period": 0.2}
    with closing(VecNormalize(DummyVecEnv([lambda: gymnasium.make("sim_bridge/Torcs-v0", **settings)]))) as env:
        model = PPO("MlpPolicy", env, n_steps=64, n_epochs=1, seed=0, device="cpu").learn(64)
        driver, raw = racer.Driver.from_policy(model, env), env.get_original_obs()
        expected = model.predict(env.normalize_obs(raw), deterministic=True)[0]
        assert not np.allclose(expected, model.predict(raw, deterministic=True)[0], atol=1e-4)
        with pytest.raises(racer.RacerError, match="observes 58 numbers"):
            racer.Driver.from_policy(model, VecFrameStack(env, 2))
    np.testing.assert_allclose(driver.act(raw), expected, atol=1e-6)
    assert (driver.name, driver.tracks, driver.interface.control_period) == ("PPO", (SHORT_TRACK,), 0.2)
    with pytest.raises(racer.RacerError, match="from_policy"):
        racer.evaluate(model)


@pytest.mark.parametrize(
    ("policy", "wrap", "message"),
    [
        (follow_the_road, gymnasium.wrappers.NormalizeObservation, "wrapped in NormalizeObservation"),
        (follow_the_road, lambda env: gymnasium.make("Pendulum-v1"), "made from sim_bridge/Torcs-v0"),
        ("model.zip", None, "must have Stable-Baselines3's predict"),
        (lambda observation: [0, 0, 0], None, "each action must be 2 finite numbers"),
        (lambda observation: [0, np.nan], None, "each action must be 2 finite numbers"),
        (lambda observation: 1 / 0, None, "ZeroDivisionError in .*test_own_drivers.py"),
    ],
)
def test_a_policy_that_cannot_drive_is_told_why(policy, wrap, message):
    with closing(gymnasium.make("sim_bridge/Torcs-v0")) as env, pytest.raises(racer.RacerError, match=message):
        racer.Driver.from_policy(policy, wrap(env) if wrap else env).act(np.zeros(29))


def test_the_example_races_a_policy_and_a_pilot(tmp_path):
    command = [sys.executable, ROOT / "examples/own_policy.py", "1"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    laps = {name: float(time) for name, time in re.findall(r"(\w+): best lap ([\d.]+)", output)}
    assert laps["policy"] < 70 and laps["pilot"] == pytest.approx(2057 / 90 * 3.6, rel=0.08)


def test_a_pilots_mistakes_are_named():
    for pilot, message in [
        (lambda state: {"throttle": 1}, "returned {'throttle': 1}"),
        (lambda state: {"steer": np.nan}, "finite numbers"),
        (follow_the_road, "(?s)in follow_the_road.*TypeError.*from_policy"),
        (7, "must be a name"),
    ]:
        with pytest.raises(racer.RacerError, match=message):
            one_lap(pilot)


@pytest.mark.slow
def test_a_function_is_filmed_ahead_of_a_robot_and_reported(tmp_path):
    ours, video = racer.load("g-track-1"), tmp_path / "race.gif"
    with closing(ours.make_env()) as env:
        driver = racer.Driver.from_policy(ours.act, env, "<mine>")
    summary = racer.watch(driver, laps=1, opponents=["berniw"], video=video, size="64x64", speed=10, fps=1)
    assert Image.open(video).n_frames == pytest.approx(
        summary["laps"][0]["time"] / 10 + 4, abs=1
    )  # with the flag and the result
    assert summary["robot_laps"] == 5
    page = racer.report(driver, laps=2, out=tmp_path / "a.html").read_text()
    assert "&lt;mine&gt;&#39;s lap 2 (" in page and "against robot:olethros" in page


def test_a_camera_driver_steers_by_the_picture_of_each_decision(tmp_path):
    from racer.algorithms import make_learner

    config = build_config("fast", {"interface": {"observation": ["camera"]}, "net": {"hidden": [8]}})
    shapes = Shapes(64 * 64 * 3, 2, (-1.0, -1.0), (1.0, 1.0), image=(64, 64, 3))
    racer.Driver(make_learner(config, shapes).policy(), config.interface).save(tmp_path / "camera")
    driver, pictures, steering = racer.load(tmp_path / "camera"), [], []

    class Looking(PilotWrapper):
        def __call__(self, state):
            controls = self.pilot(state)
            if not state.counting_down:
                pictures.append(np.array(state.extra["picture"]))
                steering.append(controls[STEER])
            if len(pictures) == 60:
                raise KeyboardInterrupt
            return controls

    runner = LocalRunner([entrant_of(driver)], "g-track-1", RaceSettings(1))
    runner.pilots[0] = Looking(runner.pilots[0])
    runner.run()
    decisions = [0, *np.flatnonzero(np.diff(steering)) + 1]
    assert len(decisions) >= 10 and pictures[0].std() > 10
    expected = [driver.act({"image": pictures[tick]})[0] for tick in decisions]
    np.testing.assert_allclose(np.take(steering, decisions), expected, atol=1e-6)


OWN_TERMS = """
import pathlib
import sim_bridge
pathlib.Path("imported").touch()

@sim_bridge.term(needs=["map"], memory=1)
def bend(cars, decisions):
    decisions += 1
    return 100 * cars.road("curvature", 30) + decisions / 1000

def calm(step):
    return -abs(step.after.angle)
"""


@pytest.mark.slow
def test_a_driver_with_own_terms_needs_consent_then_races_and_says_why_it_is_no_single_file(tmp_path):
    (tmp_path / "mine.py").write_text(OWN_TERMS)

    def python(*arguments, home="state"):
        environment = os.environ | {"XDG_STATE_HOME": str(tmp_path / home), "PYTHONPATH": str(ROOT)}
        command = [sys.executable, "-P", *arguments]  # as under `racer`, the current folder is not on the path
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    notebook = f"""
import racer
def sideways(cars): return cars.telemetry.speed_y / 50
for out, term in (("shared", "mine:bend"), ("here", sideways)):
    own = {{"interface": {{"observation": ["motion", term]}}, "episode": {{"reward_terms": {{"mine:calm": 1}}}}}}
    run = racer.train(steps=64, track={SHORT_TRACK!r}, out=out, **own, **{TINY})
print(racer.evaluate(run.folder, laps=1, robots=False)[0]["track"])
"""
    trained = python("-c", notebook)
    assert trained.stdout.strip() == SHORT_TRACK, trained.stderr
    (tmp_path / "imported").unlink()

    def stranger(*arguments):
        return python("-m", "racer", *arguments, home="other")

    race = ["evaluate", "shared", "--laps", "1", "--no-robots", "--json"]
    for command in (race, ["train", "--start-from", "shared"]):
        assert "import the Python code 'mine:bend'" in stranger(*command).stderr
    assert not (tmp_path / "imported").exists()
    assert json.loads(stranger(*race, "--trust").stdout)["driver"] == "shared" and (tmp_path / "imported").exists()
    assert "your own code (mine:bend)" in stranger("export", "shared", "--trust").stderr
    assert "was defined in a notebook" in stranger("evaluate", "here", "--trust").stderr


def test_driving_and_collecting_need_no_torch():
    script = """
import sys, racer
from racer.collect.local import InProcess
from racer.collect.messages import Explore
from racer.training.layers import build_config
driver = racer.load("g-track-1")
assert racer.evaluate(driver, laps=1, robots=False)[0]["finished"]
pool = InProcess(build_config("fast", {"start_from": "g-track-1", "loop": {"cars": 8}}), (0,), None)
pool.submit(Explore((driver.policy,), driver.policy, 0, 8))
print(pool.receive().steps, "torch" in sys.modules)
pool.close()
"""
    steps, has_torch = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=ROOT).split()
    assert int(steps) > 0 and has_torch == "False"
