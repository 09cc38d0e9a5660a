"""A sample of each stored format, as its first release wrote it. Add samples; never regenerate these."""

import json
import shutil

import numpy as np
import pytest
from helpers import DATA, run_racer

import racer
from racer.racing.recording import Recording
from racer.storage import load_tree, save_tree
from racer.training.run_folder import RunFolder

SAMPLES = DATA / "formats"


def test_driver_1():
    driver = racer.load(SAMPLES / "run-1")
    expected = json.loads((SAMPLES / "driver-1-action.json").read_text())
    assert driver.policy.actions(np.linspace(-1, 1, driver.policy.shapes.inputs, dtype=np.float32)[None])[
        0
    ] == pytest.approx(expected, abs=1e-5)
    assert (
        driver.maps[0].length == pytest.approx(2057.56, abs=0.01)
        and racer.evaluate(driver, laps=1, robots=False)[0]["top_speed"] > 20
    )


def test_config_history_and_checkpoint_1(tmp_path):
    folder = RunFolder(shutil.copytree(SAMPLES / "run-1", tmp_path / "run"))
    assert folder.config().net.hidden == (8, 8) and folder.history()[-1]["steps"] == 256
    assert racer.resume(folder.path, steps=64).steps == 320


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
    recording = Recording.read(SAMPLES / "race-1.rec")
    assert recording.replay([])[1] == len(recording.states) == 120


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
