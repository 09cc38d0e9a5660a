"""A user's own observation terms, reward terms and endings."""

import json
import subprocess
import sys
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from helpers import ROOT, run_racer

import racer
from sim_bridge import RacerError, term

ID = "sim_bridge/Torcs-v0"
AHEAD = np.array([[0, 1]], np.float32)


@term(needs=["ranges", "map"])
def room(cars):
    return np.column_stack([cars.telemetry.ranges[:, 9] / 200, cars.road("width", ahead=10) / 10, cars.throttle])


@term(memory=1)
def decisions(cars, count):
    count += 0.1
    return count


def speed_gain(step):
    return step.after.speed_x - step.before.speed_x


def fast(step):
    return step.after.speed_x > 40


@pytest.mark.parametrize("transport", ["batch", "udp"])
def test_own_terms_observe_reward_and_end(transport):
    terms = {"observation": [room, "motion"], "reward_terms": {speed_gain: 2, "crash": -100}, "endings": [fast]}
    with gymnasium.make(ID, transport=transport, **terms) as env:
        env.reset()
        start, total, speeds, terminated = env.unwrapped.telemetry, 0, [], False
        while not terminated:
            observation, reward, terminated, truncated, info = env.step(AHEAD[0])
            total += reward
            speeds.append(env.unwrapped.telemetry.speed_x)
            assert not truncated
        end = env.unwrapped.telemetry
    assert observation.shape == (3 + 13,) and observation[:3] == pytest.approx([end.ranges[9] / 200, 1.5, 1])
    assert info["ending"] == "fast" and speeds[-2] <= 40 < speeds[-1]
    assert total == pytest.approx(info["distance"] + 2 * (end.speed_x - start.speed_x) - 100)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_each_car_has_its_own_memory_which_a_reset_clears(mode):
    @term(truncates=True)
    def first_car_has_had_enough(step):
        return (step.episode_seconds > 0.25) & [True, False]

    settings = {"observation": [decisions], "endings": [first_car_has_had_enough], "autoreset_mode": mode}
    with closing(gymnasium.make_vec(ID, 2, **settings)) as env:
        rows = [env.reset()[0]]
        steps = [env.step(AHEAD.repeat(2, 0)) for _ in range(5)]
    counts = np.rint(10 * np.hstack(rows + [step[0] for step in steps])).tolist()
    assert counts == [[1, 2, 3, 4, 1, 2] if mode == "NextStep" else [1, 2, 3, 1, 2, 3], [1, 2, 3, 4, 5, 6]]
    _, _, terminated, truncated, info = steps[2]
    assert not terminated.any() and truncated.tolist() == [True, False]
    assert info.get("final_info", info)["ending"][0] == "first_car_has_had_enough"


def test_a_term_that_overwrites_its_input_spoils_nothing():
    def vandal(cars):
        cars.telemetry.data[:] = cars.steering[:] = 0
        return cars.brake

    rows = []
    for first in (vandal, lambda cars: cars.brake):
        with closing(gymnasium.make_vec(ID, 1, observation=[first, "motion"])) as env:
            env.reset()
            rows.append([env.step(np.array([[0.1, 1]]))[0] for _ in range(5)])
    np.testing.assert_array_equal(*rows)


def test_the_methods_of_two_objects_are_two_terms():
    class Constant:
        def __init__(self, value):
            self.value = value

        def observe(self, cars):
            return np.full(len(cars.steering), self.value)

    Constant.observe.__qualname__ = "Constant.observe"  # as for a class at the top of a module
    with gymnasium.make(ID, observation=[Constant(1).observe, Constant(2).observe]) as env:
        assert env.reset()[0].tolist() == [1, 2]


def test_an_observation_that_is_clipped_is_warned_of(caplog):
    with gymnasium.make(ID, observation=[lambda cars: cars.telemetry.fuel]) as env:
        assert "clipped" not in caplog.text
        assert env.reset()[0].tolist() == [10] and "is clipped to ±10" in caplog.text


def growing(cars):
    return np.zeros((2, 1 + int(cars.throttle[0])))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"observation": [lambda cars: 1.0]}, r"shape \(\) for 2 car.*one row per car"),
        ({"observation": [lambda cars: cars.telemetry.wheel_spin.T]}, r"shape \(4, 2\) for 2 car"),
        ({"observation": [lambda cars: None]}, "gave a NoneType"),
        ({"observation": [growing]}, "growing gave.*as long each time"),
        ({"observation": [lambda cars: np.log(-cars.telemetry.fuel)]}, r"gave \[nan\] for car 0, but must be finite"),
        ({"observation": [lambda cars: cars.telemetry.ranges]}, r'needs=\["ranges"\]'),
        ({"observation": [lambda cars: cars.road("width")]}, r'needs=\["map"\]'),
        ({"observation": [lambda cars: cars.picture]}, r'needs=\["camera"\]'),
        ({"observation": [term(needs="map")(lambda cars: cars.road("widht"))]}, "Did you mean width"),
        ({"observation": [lambda cars: cars.speed]}, r"AttributeError in .*test_own_terms\.py, line \d+"),
        ({"observation": ["math:pi"]}, "math:pi must be a function"),
        ({"observation": ["nowhere:part"]}, "current folder or on PYTHONPATH"),
        ({"observation": ["mine.py:part"]}, "Name its module: mine:part"),
        ({"observation": ["__main__:part"]}, "defined in a notebook"),
        ({"reward_terms": {lambda step: step.action: 1}}, r"shape \(2, 2\).*one number per car"),
        ({"reward_terms": {lambda step: step.seconds / 0: 1}}, "gave inf for car 0"),
        ({"reward_terms": {speed_gain: "much"}}, "speed_gain is 'much', but must be a number"),
        ({"reward_terms": {"margins": 1}}, "Did you mean margin"),
        ({"reward": lambda before, action, after: 0}, "has been removed. Make it a function of one Step"),
        ({"endings": [speed_gain]}, "True or False per car"),
        ({"endings": ["crash"]}, "always on"),
    ],
)
def test_a_mistake_in_a_term_is_named(settings, message):
    with pytest.raises(RacerError, match=message), closing(gymnasium.make_vec(ID, 2, **settings)) as env:
        env.reset()
        env.step(AHEAD.repeat(2, 0))


@pytest.mark.slow
def test_the_example_trains_and_races_with_functions_of_its_script(tmp_path):
    script = [sys.executable, ROOT / "examples/own_terms.py", "600"]
    done = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True)
    assert "best lap" in done.stdout, done.stderr
    driver = racer.load(tmp_path / "runs/own-terms")
    assert driver.interface.observation[-1] == "__main__:grip_needed" and driver.policy.shapes.inputs == 13 + 18 + 2


MODULE = """
import numpy as np
def height(cars): return np.nan_to_num(cars.telemetry.z)
def fine(step): return np.ones(len(step.seconds))
def brief(step): return step.episode_seconds > 0.45
"""
CONFIG = """
steps = 400
interface = { observation = ["motion", "my_terms:height"] }
episode = { reward = "none", reward_terms = { "my_terms:fine" = -3 }, endings = ["my_terms:brief"] }
loop = { cars = 8, trial_laps = 1 }
"""


def test_a_config_names_terms_in_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_terms.py").write_text(MODULE)
    (tmp_path / "mine.toml").write_text(CONFIG)
    run_racer("train", "--config", "mine.toml", "--out", "run", "--trust")
    lines = [json.loads(line) for line in (tmp_path / "run/history.jsonl").read_text().splitlines()]
    episodes = [episode for line in lines for episode in line.get("episodes", ()) if episode["ending"] == "brief"]
    assert len(episodes) > 10 and {(episode["length"], episode["return"]) for episode in episodes} == {(5, -15)}
    assert racer.load(tmp_path / "run").policy.shapes.inputs == 13 + 1
