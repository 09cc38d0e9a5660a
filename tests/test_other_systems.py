"""Training with --env or --connect needs neither the TORCS module nor any call that only Linux has."""

import shutil
import subprocess
import sys

import pytest
from helpers import ROOT, serving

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
