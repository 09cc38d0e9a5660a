"""A sample of each stored format, as its first release wrote it. Add samples; never regenerate these."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import DATA, run_racer
from racing_helpers import assert_races_as_it_acts
from torch.nn.utils import parameters_to_vector

import racer
from racer.algorithms import make_learner
from racer.piloting.assembly import USUAL_STAGES
from racer.policies.racecraft import with_solo
from racer.policies.shapes import Shapes
from racer.racing.replays import ReplayRunner
from racer.records.recording import read_record, write_ticks
from racer.replay.transitions import Trajectories, Transitions
from racer.seasons.folder import SeasonFolder
from racer.seasons.results import Fixture
from racer.storage import load_tree, save_tree
from racer.training.edits import edits_since
from racer.training.run_folder import RunFolder
from sim_bridge.settings import overlay

SAMPLES = DATA / "formats"


def test_driver_1():
    driver = racer.load(SAMPLES / "run-1")
    expected = json.loads((SAMPLES / "driver-1-action.json").read_text())
    assert driver.policy.actions(np.linspace(-1, 1, driver.policy.shapes.inputs, dtype=np.float32)[None])[
        0
    ] == pytest.approx(expected, abs=1e-5)
    assert driver.maps[0].length == pytest.approx(2057.56, abs=0.01)
    assert_races_as_it_acts(driver)


def test_config_history_and_checkpoint_1(tmp_path):
    folder = RunFolder(shutil.copytree(SAMPLES / "run-1", tmp_path / "run"))
    assert folder.config().net.hidden == (8, 8) and folder.history()[-1]["steps"] == 256
    assert racer.resume(folder.path, steps=64).steps == 320


RUNS_1 = ["ensemble", "cem-rl", "dyna", "c51", "ppo", "a2c"]


def waves(*shape, phase):
    """Numbers that no release of a library changes."""
    return torch.sin(1.7 * torch.arange(float(np.prod(shape))) + phase).view(shape)


@pytest.mark.parametrize("name", [*RUNS_1, "pixels"])
def test_a_learner_of_checkpoint_1_goes_on_as_that_release_did(name):
    """expected.json has what that release's policy gave for these inputs, before and after these updates.
    The sample named pixels is of double-dqn on small pictures."""
    folder = RunFolder(SAMPLES / "runs-1" / name)
    expected = json.loads((folder.path / "expected.json").read_text())
    shapes = overlay(Shapes(0, 0), expected["shapes"])
    learner = make_learner(folder.config(), shapes)
    learner.restore(load_tree(folder.checkpoint, "checkpoint")["learner"])
    observations, actions = waves(32, shapes.inputs, phase=0), waves(32, shapes.actions, phase=1)
    discounts = 0.9 * waves(32, phase=3).abs()
    batch = Transitions(observations, actions, waves(32, phase=2), discounts, waves(32, shapes.inputs, phase=4))
    ended, usable = waves(8, 4, phase=5) > 0.7, waves(8, 4, phase=6) > -0.8
    rollout = Trajectories(*(column.unflatten(0, (8, 4)) for column in batch), ended, ended, usable, torch.zeros(4, 0))

    def outputs():
        policy, rows = learner.policy(), observations.numpy()[:3]
        return [*policy.run("actor", policy.features(rows))[0].ravel(), *policy.value(rows, actions.numpy()[:3])]

    assert outputs() == pytest.approx(expected["saved"], abs=1e-6)
    for _ in range(4):
        learner.learn(rollout) if learner.on_policy else learner.update(batch)
    # Torch's batch norm keeps the unbiased variance, and that release kept the biased one.
    tolerance = 1e-4 if learner.network.norm == "batch" else 2e-6
    assert outputs() == pytest.approx(expected["after_four_updates"], abs=tolerance)


@pytest.mark.parametrize("name", [*RUNS_1, "ddpg", "dqn", "double-dqn", "sensors", "classic", "her", "polish"])
def test_runs_1_resume(tmp_path, name):
    folder = RunFolder(shutil.copytree(SAMPLES / "runs-1" / name, tmp_path / "run"))
    before = load_tree(folder.checkpoint, "checkpoint")
    assert racer.resume(folder.path, steps=32).steps >= before["clock"]["steps"] + 32
    assert load_tree(folder.checkpoint, "checkpoint")["learner"]["updates"] > before["learner"]["updates"]


@pytest.mark.parametrize(("name", "inputs", "actions"), [("cem-rl", 3, 1), ("polish", 32, 2)])
def test_the_populations_of_checkpoint_1_lie_in_the_order_of_todays_weights(name, inputs, actions):
    folder = RunFolder(SAMPLES / "runs-1" / name)
    checkpoint, learner = (
        load_tree(folder.checkpoint, "checkpoint"),
        make_learner(folder.config(), Shapes(inputs, actions)),
    )
    learner.restore(checkpoint["learner"])
    actor, loop = learner.net.actor, checkpoint["loop"]
    if name == "polish":
        found, saved = torch.column_stack([actor.output.weight, actor.output.bias]), loop["members"][0]
    else:
        found, saved = parameters_to_vector(actor.parameters()), loop["mean"]
    np.testing.assert_allclose(found.detach(), saved, atol=1e-7)


def test_the_learned_model_of_checkpoint_1():
    env = racer.ModelEnv(SAMPLES / "runs-1/dyna")
    env.reset(seed=0)
    observation, reward, *_ = env.step(1)
    as_that_release_gave = [-0.041662, -0.0204489, -0.0177417, -0.07981, 1.0000033]
    assert [*observation, reward] == pytest.approx(as_that_release_gave, abs=1e-6)


def test_driver_2():
    driver = racer.load(SAMPLES / "run-2")
    observation = np.linspace(-1, 1, driver.policy.shapes.inputs, dtype=np.float32)[None]
    expected = json.loads((SAMPLES / "driver-2-action.json").read_text())
    assert driver.policy.actions(observation)[0] == pytest.approx(expected, abs=1e-5)
    assert driver.maps[0].length == pytest.approx(2057.56, abs=0.01)


def test_config_history_and_checkpoint_2(tmp_path):
    folder = RunFolder(shutil.copytree(SAMPLES / "run-2", tmp_path / "run"))
    assert folder.config().net.hidden == (8, 8) and folder.history()[-1]["steps"] == 256
    assert load_tree(folder.checkpoint, "checkpoint")["settings"]["loop.cars"] == 4
    assert racer.resume(folder.path, steps=64).steps == 320


def test_recording_1():
    runner = ReplayRunner(read_record(SAMPLES / "race-1.rec"))
    runner.run()
    assert runner.check.ticks == 120


def test_recording_1_gains_its_result_and_does_not_guess_its_recoveries(tmp_path):
    (race,) = racer.evaluate(SAMPLES / "race-1.rec", robots=False)
    assert (race["outcome"], race["recoveries"], len(race["standings"])) == ("stopped", None, 1)
    page = racer.report(SAMPLES / "race-1.rec", against=SAMPLES / "race-1.rec", out=tmp_path / "a.html")
    assert "too old to tell its recoveries" in page.read_text()


def test_recording_2():
    record = read_record(SAMPLES / "race-2.rec")
    assert record.names == ["parked", "robot:bt", "Ann"] and record.followed.name == "Ann"
    assert [(event.kind, event.cars) for event in record.events] == [("pass", (1, 0)), ("contact", (2, 0))]
    runner = ReplayRunner(record)
    runner.run()
    assert runner.check.ticks == len(record.followed.states) > 200


def test_driver_3():
    driver = racer.load(SAMPLES / "driver-3")
    assert (driver.stages, driver.damage_limit, driver.torcs) == (("caution", *USUAL_STAGES), 150, ("1.3.4", "1.3.7"))
    np.testing.assert_equal(driver.policy.weights, racer.load(SAMPLES / "run-2").policy.weights)


def test_driver_3_with_racecraft_and_a_specialist():
    driver = racer.load(SAMPLES / "driver-3-specialist")
    assert driver.has_racecraft and driver.goes_anywhere and list(driver.specialists) == ["dirt-5"]
    sight = np.linspace(0, 1, driver.policy.shapes.frame, dtype=np.float32)
    special = replace(driver, policy=with_solo(driver.policy, driver.specialists["dirt-5"]))
    assert [*driver.act(sight), *special.act(sight)] == pytest.approx([-0.1857, -0.5986, -0.3076, -0.6732], abs=1e-4)


def test_earlier_drivers_gain_their_stages_and_limits():
    assert [racer.load(name).stages for name in (SAMPLES / "any-track-driver-2", "allrounder")] == [
        ("locate", "caution", *USUAL_STAGES),
        USUAL_STAGES,
    ]
    assert (racer.load(SAMPLES / "run-1").damage_limit, racer.load(SAMPLES / "run-2").torcs) == (200, ("1.3.7",))


def test_sweep_1(tmp_path):
    folder = shutil.copytree(SAMPLES / "sweep-1", tmp_path / "sweep")
    arguments = "--env Pendulum-v1 --seeds 0 --steps 32 --net.hidden 4 --replay.capacity 256".split()
    done = run_racer("sweep", *arguments, "--out", folder)
    assert "1 of 1" in done.stdout and done.stderr == ""  # nothing was trained again


def test_arrays_of_every_kind_and_shape_come_back_the_same(tmp_path):
    kinds = (bool, np.uint8, np.float16, np.int32, np.float32, np.int64, np.float64)
    tree = {np.dtype(kind).name: np.arange(15).reshape(3, 5).astype(kind).T for kind in kinds}
    tree |= {"empty": np.zeros((0, 4), np.float32), "scalar": np.array(2.5)}
    save_tree(tmp_path / "file", "checkpoint", tree)
    loaded = load_tree(tmp_path / "file", "checkpoint")
    for name, array in tree.items():
        np.testing.assert_array_equal(loaded[name], array, strict=True)


def test_a_robots_recording_becomes_a_csv_without_torcs(tmp_path, monkeypatch):
    tree = load_tree(SAMPLES / "race-1.rec", "recording")
    tree["race"]["grid"] = [{"robot": "bt:2"}] * len(tree["race"]["grid"])
    save_tree(tmp_path / "robot.rec", "recording", tree)
    monkeypatch.setenv("RACER_TORCS", str(tmp_path))
    write_ticks(read_record(tmp_path / "robot.rec").followed, tmp_path / "robot.csv")
    assert len((tmp_path / "robot.csv").read_text().splitlines()) == 121


def test_config_and_checkpoint_3(tmp_path):
    folder = RunFolder(shutil.copytree(SAMPLES / "run-3", tmp_path / "run"))
    config = folder.config()
    assert config.learner.initial_temperature == 0.5
    assert config.episode.weights == {"crash": -7, "damage": -0.05, "steering": -0.2, "margin": -2}
    assert edits_since(load_tree(folder.checkpoint, "checkpoint"), config) == {}
    assert racer.resume(folder.path, steps=32).steps == 96


def test_sweep_3(tmp_path):
    folder = shutil.copytree(SAMPLES / "sweep-3", tmp_path / "sweep")
    arguments = "--env Pendulum-v1 --seeds 0 --steps 32 --net.hidden 4 --replay.capacity 256 --vary learner.rate=.001"
    done = run_racer("sweep", *arguments.split(), "--out", folder, "--figures", "svg")
    assert "1 of 1" in done.stdout and done.stderr == ""  # nothing was trained again


def test_season_1(tmp_path):
    """The sample lacks its race's recording and page, which are large. Another recording stands in."""
    folder = SeasonFolder(shutil.copytree(SAMPLES / "season-1", tmp_path / "season"))
    assert folder.read_state().teams["Relay"].contents == {"relay/client.py": "85a1f422fbc08c79"}
    final = Fixture(1, "final", ("Network", "Robot", "Relay", "Careful"))
    assert folder.kept(final) is None
    shutil.copy(SAMPLES / "race-2.rec", folder.path / "races/round-1-final.rec")
    (folder.path / "races/round-1-final.html").touch()
    result = folder.kept(final).result
    assert result.fixture == final and [own.team for own in result.teams] == ["Robot", "Network", "Relay", "Careful"]
