"""A program that we launch leaves nothing running once it is closed."""

import os
import subprocess
import time
from contextlib import closing, suppress

import psutil
import pytest
from helpers import alive, until

from sim_bridge.programs import Program


@pytest.fixture
def shell(tmp_path):
    """Launches a script, whose first argument is a file for process ids. Gives the program and those still alive."""
    (ids := tmp_path / "ids").touch()

    def survivors():
        found = []
        for pid in ids.read_text().split():
            with suppress(psutil.NoSuchProcess):
                found.append(psutil.Process(int(pid)))
        return [process for process in found if alive(process) and process.name() in ("sleep", "sh", "setsid")]

    yield lambda script: (Program(["sh", "-c", script, "sh", str(ids)], subprocess.DEVNULL), survivors)
    for process in survivors():
        process.kill()


def test_children_that_were_started_just_before_the_close_are_ended(shell):
    program, survivors = shell('while :; do sleep 60 & echo $! >> "$1"; sleep 0.01; done')
    with closing(program):
        until(lambda: len(survivors()) > 15)
    assert not survivors()


def test_a_child_whose_parent_left_at_once_is_followed_and_ended(shell):
    program, survivors = shell('sleep 0.05; (setsid sleep 60 & echo $! >> "$1")')
    with closing(program):
        until(survivors)
        program.wait(0.3)
        assert program.status is None
    assert not survivors()


def test_the_status_is_that_of_the_program_once_its_children_have_ended(shell):
    program, _ = shell("(sleep 0.2; exit 9) & exit 7")
    with closing(program):
        assert until(lambda: program.status) == 7


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_worker_does_not_keep_the_program_alive(shell):
    program, survivors = shell('echo $$ >> "$1"; exec sleep 60')
    until(survivors)
    if not (worker := os.fork()):  # it inherits our end of the guard's pipe
        time.sleep(60)
        os._exit(0)
    try:
        program.close()
        assert not survivors()
    finally:
        psutil.Process(worker).kill()
        os.waitpid(worker, 0)
