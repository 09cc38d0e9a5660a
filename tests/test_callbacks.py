"""A user's callbacks: from Python, from a config in the current folder, and the example."""

import re
import subprocess
import sys

import pytest
from helpers import ROOT, TINY, run_racer

import racer
from racer.training.run_folder import RunFolder

PENDULUM = {"env": "Pendulum-v1", "net": {"hidden": [8]}, "loop": {"trial_every": 400}}


def test_a_callback_sees_every_round_logs_and_stops_the_run_which_then_resumes(tmp_path):
    seen = []

    def follow(status):
        seen.append(status)
        status.log("twice", 2 * status.steps)
        if status.steps == 640:
            status.stop()

    run = racer.train(out=tmp_path / "run", steps=800, callbacks=[follow], **PENDULUM)
    assert (run.steps, run.finished) == (640, False)
    assert [status.steps for status in seen] == list(range(16, 641, 16))
    assert [episode["length"] for status in seen for episode in status.episodes] == [200] * 3
    (trial,) = [trial for status in seen for trial in status.trials]
    assert seen[-1].best == trial and trial["eval/mean_reward"] < 0
    assert RunFolder(run.folder).history()[-1]["callbacks/twice"] == 1280
    assert racer.resume(run.folder).finished and seen[-1].steps == 800


@pytest.mark.slow
def test_a_config_names_a_callback_in_the_current_folder(tmp_path):
    (tmp_path / "mine.py").write_text("def stop(status):\n    if status.steps >= 64:\n        status.stop()\n")
    (tmp_path / "mine.toml").write_text('env = "Pendulum-v1"\nsteps = 800\ncallbacks = ["mine:stop"]\n')
    assert "mine:stop" in run_racer("train", "--config", "mine.toml", cwd=tmp_path, check=False).stderr
    assert "after 64 steps" in run_racer("train", "--config", "mine.toml", "--trust", cwd=tmp_path).stdout


def test_a_failing_callback_is_named_and_the_run_is_saved(tmp_path):
    def broken(status):
        return 1 / (status.steps - 128)

    with pytest.raises(racer.RacerError, match=r"callback .*broken.* failed: .*ZeroDivisionError"):
        racer.train(out=tmp_path / "run", steps=256, callbacks=[broken], **TINY)
    assert racer.resume(tmp_path / "run", steps=64, callbacks=[]).steps == 192


@pytest.mark.slow
def test_the_example(tmp_path):
    command = [sys.executable, ROOT / "examples/callbacks.py", "3072"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    crashes = int(re.search(r"(\d+) crashes in 3,072 steps", output)[1])
    assert RunFolder(tmp_path / "runs/g-track-1-1").history()[-1]["callbacks/crashes"] == crashes > 0
