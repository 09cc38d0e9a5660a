"""Windows and macOS: all but the local engine works there, by their rules and without calls that only Linux has."""

import importlib
import os
import re
import shutil
import signal
import subprocess
import sys

import pytest
from helpers import ROOT, serving

from racer.cli import doctor
from racer.outputs.destination import check_writable
from racer.storage import load_tree, write_text
from racer.training.signals import stop_signals
from sim_bridge import scratch
from sim_bridge.errors import RacerError
from sim_bridge.programs import command_of, split_command

# Libraries choose their ways by the true platform, so they are imported first.
LIKE_WINDOWS = """
import os, select, signal, socket, sys
import filelock, gymnasium, loky, psutil, rich.live, torch, torch._dynamo, torch.utils.tensorboard
for module in ("fcntl", "termios", "resource", "pty", "tty"): sys.modules[module] = None
del os.fork, os.memfd_create, os.sched_getaffinity, os.sched_setaffinity, os.killpg, os.setsid, select.poll
del signal.SIGKILL, signal.SIGHUP, signal.SIGUSR1, socket.MSG_DONTWAIT, socket.AF_UNIX
from racer.cli import main
main(["train", *sys.argv[1:], "--steps", "16", "--net.hidden", "4", "--out", "run"])
main(["train", "--resume", "run", "--steps", "16"])
"""


@pytest.fixture
def train_and_resume(tmp_path):
    for folder in ("racer", "sim_bridge"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.so"))

    def run(*flags):
        done = subprocess.run(
            [sys.executable, "-c", LIKE_WINDOWS, *flags], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_another_environment(train_and_resume):
    assert "Trained 32 steps" in train_and_resume("--env", "Pendulum-v1")


@pytest.mark.slow
def test_another_server(train_and_resume):
    with serving() as (_, (port,)):
        assert train_and_resume("--connect", f"localhost:{port}", "--episode.time-limit", "2").count("Trained") == 2


@pytest.fixture
def on_windows(monkeypatch):
    """For our own choices alone: the libraries that they use are imported already."""
    monkeypatch.setattr(sys, "platform", "win32")


def test_windows_commands_keep_backslashes_and_apostrophes(on_windows):
    words = [r"C:\Program Files\torcs\wtorcs.exe", "-r", r"C:\Users\O'Neil\race.xml", "--name=a b", "a&b#1"]
    assert (
        split_command(r""""C:\Program Files\torcs\wtorcs.exe" -r C:\Users\O'Neil\race.xml --name="a b" a&b#1""")
        == words
    )
    assert split_command(command_of(words)) == words
    assert command_of([r"runs\forza-1", "a&b"]) == r'runs\forza-1 "a&b"'


def test_a_file_in_a_windows_command_is_not_overwritten(on_windows, tmp_path):
    (script := tmp_path / r"kit\start.bat").write_text("wtorcs.exe")
    with pytest.raises(RacerError, match="uses that file already"):
        check_writable(script, f"cmd /c {script}")


def test_saving_waits_for_a_reader_on_windows(on_windows, monkeypatch, tmp_path):
    replace, refusals = os.replace, [PermissionError(13, "Access is denied")] * 3

    def replace_once_closed(source, target):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_once_closed)
    write_text(file := tmp_path / "file", "new")
    assert file.read_text() == "new"

    refusals += [PermissionError(13, "Access is denied")] * 1000
    monkeypatch.setattr(scratch, "READERS_PATIENCE", 0.1)
    with pytest.raises(RacerError, match="The earlier file is intact"):
        write_text(file, "newer")
    assert list(tmp_path.iterdir()) == [file] and file.read_text() == "new"


def test_ctrl_break_saves_a_run(monkeypatch):
    monkeypatch.setattr(signal, "SIGBREAK", signal.SIGWINCH, raising=False)  # harmless if nobody handles it
    with stop_signals() as asked:
        signal.raise_signal(signal.SIGBREAK)
        assert asked()


# On Windows os.kill is always fatal. The environment ends the sweep, and minds that nobody waits on standard input.
SWEEP_RUN = """
import os, runpy, signal, stat
kill = os.kill
os.kill = lambda pid, number: kill(pid, number and signal.SIGKILL)
import gymnasium
def make(**settings):
    assert not stat.S_ISFIFO(os.fstat(0).st_mode)
    return gymnasium.wrappers.TransformReward(gymnasium.make("Pendulum-v1"), lambda r: print(flush=True) or r)
gymnasium.register("Telling-v0", make)
runpy.run_module("racer.sweeps.one_run", run_name="__main__")
"""


@pytest.mark.slow
def test_a_run_is_saved_when_its_sweep_ends(tmp_path):
    (config := tmp_path / "run.toml").write_text('env = "Telling-v0"\nminutes = 10\n')
    command = [sys.executable, "-c", SWEEP_RUN, tmp_path / "run", config]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"\n"
        run.communicate(timeout=120)
    assert run.returncode == 1 and load_tree(tmp_path / "run/checkpoint.safetensors", "checkpoint")


def doctor_says(capsys):
    with pytest.raises(SystemExit) as ending:
        doctor.run([])
    return ending.value.code, capsys.readouterr().out


def test_doctor_finds_no_fault_on_windows(monkeypatch, capsys):
    importlib.import_module("torch")
    monkeypatch.setattr(doctor, "parse", lambda *arguments: None)  # tyro would load Windows' own libraries
    monkeypatch.setattr(sys, "platform", "win32")
    status, text = doctor_says(capsys)
    assert status == 0 and "optional TORCS: The local engine runs on Linux only" in text and "apt-get" not in text


def test_doctor_says_that_an_unwritable_cache_only_costs_time(monkeypatch, capsys, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    status, text = doctor_says(capsys)
    assert status == 0 and re.search("optional cache: .* only costs time", text)


LIKE_AN_INTEL_MAC = """
import sys
from importlib.machinery import PathFinder
find_spec = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name == "torch" else find_spec(name, *rest)
import psutil, loky, racer.cli.train, racer.cli.sweep, racer.cli.doctor, racer.cli.export
sys.platform = "darwin"
racer.cli.main()
"""


def as_an_intel_mac(folder, command):
    words = [sys.executable, "-c", LIKE_AN_INTEL_MAC, *command.split()]
    return subprocess.run(words, cwd=folder, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True)


@pytest.mark.parametrize("command", ["train --env Pendulum-v1", "sweep --env Pendulum-v1 --out sweep", "doctor"])
def test_an_intel_mac_is_told_why_it_cannot_train(command, tmp_path):
    done = as_an_intel_mac(tmp_path, command)
    assert done.returncode == 1 and "does not have for Intel Macs" in done.stdout + done.stderr
    assert not any(tmp_path.iterdir())


def test_an_intel_mac_exports(tmp_path):
    done = as_an_intel_mac(tmp_path, "export champion-ow1 --out entry.py")
    assert done.returncode == 0 and (tmp_path / "entry.py").is_file(), done.stderr
