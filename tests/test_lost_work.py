"""No output destroys an input, and training saves on every way out."""

import os
import pty
import shutil
import signal
import subprocess
import sys
import time

import pytest
from helpers import DATA, RACER, TINY, alive, family, until

import racer
from racer.cli import main
from racer.storage import load_tree
from racer.training.loops.off_policy import OffPolicy
from racer.training.run_folder import RunFolder
from sim_bridge.settings import merged

SAMPLES = DATA / "formats"
SMALL_FLAGS = "--env Pendulum-v1 --net.hidden 4 --replay.capacity 4096 --loop.trial-every 1000000".split()


def saved_steps(folder):
    return load_tree(folder / "checkpoint.safetensors", "checkpoint")["clock"]["steps"]


def collector():
    return next(child for child in family() if alive(child) and "racer.collect.launching" in child.cmdline())


@pytest.fixture
def in_round(monkeypatch):
    """Takes actions by the number of the round in which they happen."""

    def plan(actions):
        learn, rounds = OffPolicy.learn, iter(range(1, 10**9))

        def learn_and_act(loop, rollout):
            learn(loop, rollout)
            actions.get(next(rounds), lambda: None)()

        monkeypatch.setattr(OffPolicy, "learn", learn_and_act)

    return plan


@pytest.mark.parametrize(
    "command",
    [
        "replay lap.rec --csv lap.rec",
        "replay lap.rec --csv run/../lap.rec",
        "replay lap.rec --csv run/history.jsonl",
        "report run --out run/checkpoint.safetensors",
        "report run --out run/config.toml",
        "report renamed --out renamed",
        "evaluate run --record run/best/driver.safetensors",
        "evaluate scripted --record track.xml",
        "replay lap.rec --csv pipe",
    ],
)
def test_an_output_never_replaces_an_input(tmp_path, refused, command):
    shutil.copytree(SAMPLES / "run-1", tmp_path / "run")
    shutil.copy(SAMPLES / "race-1.rec", tmp_path / "lap.rec")
    shutil.copy(tmp_path / "run/best/driver.safetensors", tmp_path / "renamed")
    (tmp_path / "track.xml").write_text("<params/>")
    os.mkfifo(tmp_path / "pipe")
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    assert "Choose another place" in refused(*command.split())
    assert before == {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}


def test_an_earlier_result_is_replaced(tmp_path):
    (table := tmp_path / "lap.csv").write_text("old")
    main(["replay", str(SAMPLES / "race-1.rec"), "--csv", str(table)])
    assert len(table.read_text().splitlines()) == 121


def test_a_closed_terminal_saves(tmp_path):
    folder, (terminal, far_end) = RunFolder(tmp_path / "run"), pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), far_end)
    process = subprocess.Popen(["setsid", "--ctty", *RACER, "train", *SMALL_FLAGS, "--out", folder.path], **streams)
    os.close(far_end)
    try:
        logged = until(folder.history)[-1]["steps"]
        os.close(terminal)
        process.wait(30)
    finally:
        process.kill()
    assert saved_steps(folder.path) >= logged > 0 and racer.load(folder.path).training["steps"] > 0


def test_a_closed_pipe_saves(tmp_path, monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe, monkeypatch.context() as patch, pytest.raises(SystemExit) as ending:
        patch.setattr(sys, "stderr", pipe)
        patch.setattr("racer.training.session.LOG_PERIOD", 0)
        main(["train", *SMALL_FLAGS, "--out", str(tmp_path / "run")])
    assert ending.value.code == 141 and saved_steps(tmp_path / "run") > 0


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError, SystemExit])
def test_any_exception_saves(tmp_path, in_round, error):
    def fail():
        raise error

    in_round({3: fail})
    with pytest.raises(error):
        racer.train(env="Pendulum-v1", out=tmp_path, **merged(TINY, {"loop": {"round_steps": 4}}))
    assert saved_steps(tmp_path) == RunFolder(tmp_path).history()[-1]["steps"] == 3 * 4 * 8
    assert racer.load(tmp_path).training["steps"] == 3 * 4 * 8


def test_a_killed_and_a_stopped_collector_are_replaced(tmp_path, in_round, monkeypatch, caplog):
    monkeypatch.setattr("racer.collect.local.GRACE", 0.5, raising=False)
    lost = []

    def hit(number):
        lost.extend([victim := collector(), *victim.children()])
        victim.send_signal(number)

    in_round({2: lambda: hit(signal.SIGKILL), 6: lambda: hit(signal.SIGSTOP)})
    run = racer.train(out=tmp_path, steps=640, **merged(TINY, {"loop": {"round_steps": 8}}))
    assert run.finished and saved_steps(tmp_path) == 640
    assert "signal 9, and is being replaced" in caplog.text and "was stopped, and is being replaced" in caplog.text
    until(lambda: len(lost) == 4 and not any(map(alive, lost)), 10)


@pytest.mark.parametrize("failure", ["1 / 0", "os.kill(os.getppid(), signal.SIGTERM), time.sleep(1000)"])
def test_a_reward_that_fails_or_hangs_loses_no_work(tmp_path, monkeypatch, failure):
    (tmp_path / "faulty.py").write_text(
        f"import os, signal, time\ncalls = []\ndef reward(step):\n    calls.append(1)\n"
        f"    return step.seconds if len(calls) < 40 else ({failure})\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("racer.collect.local.GRACE", 0.5, raising=False)
    settings, began = TINY | {"out": tmp_path / "run", "episode": {"reward": "faulty:reward"}}, time.monotonic()
    if "sleep" in failure:
        assert not racer.train(**settings).finished and time.monotonic() - began < 60
    else:
        with pytest.raises(racer.RacerError, match=r"ZeroDivisionError in .*faulty\.py, line 5"):
            racer.train(**settings)
    assert saved_steps(tmp_path / "run") > 0


def test_no_steps_are_not_two_minutes(tmp_path, refused):
    shutil.copytree(SAMPLES / "run-1", tmp_path / "run")
    assert "steps is 0" in refused("train", "--resume", "run", "--steps", 0)
    with pytest.raises(racer.RacerError, match="steps is 0"):
        racer.resume("run", steps=0)
