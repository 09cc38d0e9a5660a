import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests/data"
DEFAULT_DRIVER = DATA / "drivers/g-track-1"  # of the default recipe, and timed on a real TORCS 1.3.4
RACER = [sys.executable, "-m", "racer"]
# Settings that make a run take a second or two.
TINY = {
    "net": {"hidden": [16, 16]},
    "learner": {"batch_size": 32},
    "loop": {"cars": 8, "learning_starts": 100, "trial_laps": 1},
}


def run_racer(*arguments, check=True, **options):
    done = subprocess.run([*RACER, *map(str, arguments)], capture_output=True, text=True, timeout=240, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


@contextmanager
def background(*command, **options):
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


@contextmanager
def serving(*arguments):
    """`racer serve` on free ports. Yields the process and the ports."""
    with background(*RACER, "serve", *([] if "--port" in arguments else ["--port", 0]), *arguments) as process:
        announcement = process.stderr.readline()
        assert "Serving" in announcement, announcement + process.stderr.read()
        yield process, [int(port) for port in re.findall(r"127\.0\.0\.1:(\d+)", announcement)]


def udp(port=None):
    line = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    line.bind(("127.0.0.1", 0))
    line.settimeout(10)
    if port:
        line.connect(("127.0.0.1", port))
    return line


def free_port():
    with udp() as line:
        return line.getsockname()[1]


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def family(pid=None):
    return psutil.Process(pid or os.getpid()).children(recursive=True)


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def slow(*values):
    """A case that only `-m slow` runs."""
    return pytest.param(*values, marks=pytest.mark.slow)
