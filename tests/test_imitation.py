"""Demonstrations as data, and clones."""

import re
import subprocess
import sys
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from helpers import ROOT
from racing_helpers import stopped_race

import racer
from racer.cli import main
from racer.imitation.demonstrations import teachers_of
from racer.imitation.displacement import displaced
from racer.imitation.pairs import actions_for, wishes_behind
from racer.records.recording import save_record
from sim_bridge.scr.telemetry import ACCEL, BRAKE, STEER, Telemetry
from sim_bridge.task.car_spec import CarSpec
from sim_bridge.task.driving.actions import DISCRETE_ACTIONS, wishes
from sim_bridge.task.driving.aids import Aids
from sim_bridge.task.driving.interface import Interface

WIDE_ANGLES = np.linspace(-90, 90, 19)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """The first 15 seconds of a fast driver."""
    save_record(stopped_race("g-track-1", 750), file := tmp_path_factory.mktemp("recording") / "race.rec")
    return file


@pytest.mark.parametrize("kind", ["pedal", "throttle", "throttle-brake", "discrete"])
def test_controls_lead_back_to_the_action_that_made_them(kind):
    interface, cars = Interface(actions=kind, brake_slip=0, traction_slip=0), len(DISCRETE_ACTIONS)
    random, states = np.random.default_rng(0), Telemetry.blank(cars)
    states.speed_x[:] = np.linspace(30, 330, cars)
    actions = np.arange(cars) if kind == "discrete" else random.uniform(-1, 1, (cars, 2 + (kind == "throttle-brake")))
    controls = Aids(interface, CarSpec(), cars).controls(states, wishes(kind, actions))
    found = actions_for(kind, wishes_behind(controls, states, interface))
    np.testing.assert_allclose(wishes(kind, found), wishes(kind, actions), atol=1e-9)


def test_a_drivers_demonstration_holds_its_own_actions_and_not_the_pushes():
    def teacher(observation):
        return [3 * np.pi * observation[0] - 0.5 * observation[20], 0.3 if observation[21] < 0.3 else -0.2]

    with closing(gymnasium.make("sim_bridge/Torcs-v0", control_period=0.02, steering_fade=50)) as env:
        observations, actions = racer.demonstrate(racer.Driver.from_policy(teacher, env), env, laps=1)
    assert len(actions) > 4000 and observations[0] in env.observation_space and actions[0] in env.action_space
    np.testing.assert_allclose(actions[:, 0], [teacher(row)[0] for row in observations], atol=1e-3)
    first_straight = observations[100:400, 0]
    assert np.count_nonzero(np.diff(np.sign(np.diff(first_straight)))) > 10  # the pushes make it weave


def test_a_recording_is_seen_again_through_the_students_own_sensors(recording):
    settings = {
        "observation": ["topdown", "ranges"],
        "angles": WIDE_ANGLES,
        "actions": "discrete",
        "track": "g-track-1",
    }
    with closing(gymnasium.make("sim_bridge/Torcs-v0", **settings)) as env:
        observations, actions = racer.demonstrate(recording, env)
        on_the_grid, _ = env.reset(seed=0)
    np.testing.assert_allclose(observations["state"][0], on_the_grid["state"], atol=0.01)
    assert np.mean(observations["image"][0] == on_the_grid["image"]) > 0.99
    assert len(actions) == len(observations["image"]) > 650 and len(set(actions)) > 2


def test_a_camera_student_gets_the_pictures_of_a_recording(tmp_path):
    save_record(stopped_race("scripted", 120), tmp_path / "short.rec")
    with closing(gymnasium.make("sim_bridge/Torcs-v0", observation="camera")) as env:
        pictures = racer.demonstrate(tmp_path / "short.rec", env)[0]["image"].astype(float)
        on_the_grid = env.reset(seed=0)[0]["image"]
    assert np.abs(pictures[0] - on_the_grid).mean() < 1 < np.abs(pictures[-1] - on_the_grid).mean()


def test_a_displaced_car_is_told_to_return_and_its_range_finders_move_with_it(recording):
    random = np.random.default_rng(0)
    with closing(gymnasium.make_vec("sim_bridge/Torcs-v0", 1, angles=WIDE_ANGLES)) as student:
        (race,) = teachers_of(recording)[0].demonstrate(student, 1, random)
        moved = displaced(race, student, random)
    change = Telemetry(moved.states.data - race.states.data)
    correction = moved.controls - race.controls
    causes = np.column_stack([change.track_pos, change.angle])
    per_track_pos, per_angle = np.linalg.lstsq(causes, correction[:, STEER])[0]
    assert per_track_pos < -0.3 and per_angle > 1
    assert np.corrcoef(change.speed_x, correction[:, BRAKE] - correction[:, ACCEL])[0, 1] > 0.3
    half_width, first_straight = 7.5, slice(200)
    to_the_left = change.ranges[first_straight, 0]
    np.testing.assert_allclose(to_the_left, -half_width * change.track_pos[first_straight], atol=0.1)


def test_the_command_clones_a_recording_for_any_preset_and_training_starts_from_it(recording, capsys, refused):
    main(["imitate", str(recording), "--preset", "dqn", "--updates", "200", "--out", "clone"])
    next_command = capsys.readouterr().out.splitlines()[-1].split()[1:]
    assert next_command[:4] == ["train", "dqn", "--start-from", "clone"]
    clone = racer.load("clone")
    with closing(clone.make_env()) as env:
        observations, actions = racer.demonstrate(recording, env)
    assert np.mean(clone.act(observations) == actions) > max(0.7, np.bincount(actions).max() / len(actions) + 0.1)
    assert "replaces nothing" in refused("imitate", "olethros", "--out", "clone")
    assert "Unknown driver 'olethro'" in refused("imitate", "olethro")
    assert "updates is 0" in refused("imitate", "scripted", "--updates", 0)


def test_a_teacher_without_a_valid_lap_gets_a_warning(caplog):
    def stays_put(state):
        return {"brake": 1}

    with closing(gymnasium.make("sim_bridge/Torcs-v0", track="dirt-5", control_period=1)) as env:
        racer.demonstrate(stays_put, env, laps=1)
    assert "stays_put drove no valid lap of dirt-5" in caplog.text


@pytest.mark.slow
def test_the_example_clones_olethros_with_a_critic_that_knows_what_its_driving_is_worth(tmp_path):
    command = [sys.executable, ROOT / "examples/imitation.py", "0"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert 40 < float(re.search(r"The clone's best lap: ([\d.]+)", output)[1]) < 43.5  # olethros takes 41.3 s
    clone = racer.load(tmp_path / "runs/olethros")
    with closing(clone.make_env()) as env:
        observation = env.reset(seed=0)[0][None]
    value = clone.policy.value(observation, clone.act(observation)) / clone.training["reward_scale"]
    assert value > 50 and 0 < clone.fuel < 20  # metres to come; an untrained critic expects about 0
