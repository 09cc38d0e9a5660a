"""Runs a user's program without a shell, on any system.

A guard process stands between us and the program, and ends its whole family of processes when we close the guard's
standard input or die. The guard's exit status is the program's.
"""

import os
import shlex
import shutil
import subprocess
import sys
import threading
import weakref
from contextlib import suppress
from typing import IO, Any

import psutil

from sim_bridge.errors import RacerError


def words_of(command: str, kind: str) -> list[str]:
    try:
        words = [word.strip('"') for word in shlex.split(command, posix=os.name != "nt")]
    except ValueError as error:
        raise RacerError(f"The {kind} {command!r} cannot be read: {error}.") from None
    if not words or not shutil.which(words[0]):
        raise RacerError(f"The {kind} {command!r} names no program that exists. Give its full path.")
    return words


def _end(guard: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() != owner:  # a forked copy must leave the program of its parent alone
        return
    assert guard.stdin
    guard.stdin.close()
    try:
        guard.wait(10)
    except subprocess.TimeoutExpired:
        guard.kill()
        guard.wait()


class Program:
    def __init__(self, words: list[str], output: IO[Any] | int) -> None:
        # With -m, Python would import from the current folder, which may be a stranger's.
        start = f"import sys; sys.path[:] = {sys.path!a}; from {__name__} import _guard; _guard(sys.argv[1:])"
        self._guard = subprocess.Popen(
            [sys.executable, "-c", start, *words],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=os.name != "nt",
        )
        self.close = weakref.finalize(self, _end, self._guard, os.getpid())

    @property
    def status(self) -> int | None:
        """None while it runs."""
        return self._guard.poll()

    def wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._guard.wait(seconds)


def _guard(command: list[str]) -> None:
    try:
        child = psutil.Popen(command, stdin=subprocess.DEVNULL)
    except OSError as error:
        sys.exit(f"Cannot start {command[0]}: {error.strerror}.")
    released = threading.Event()

    def follow_parent() -> None:
        while os.read(0, 1):
            pass
        released.set()

    threading.Thread(target=follow_parent, daemon=True).start()
    family = {child}
    while True:  # a wrapper script may exit and leave its program running, so relatives are noted as they appear
        with suppress(psutil.Error):
            family.update(child.children(recursive=True))
        child.poll()
        family = {member for member in family if member.is_running()}
        if not family or released.wait(0.1):
            break
    for member in family:
        with suppress(psutil.Error):
            member.kill()
    psutil.wait_procs(list(family), timeout=2)
    status = child.poll() or 0
    os._exit(status if status >= 0 else 128 - status)  # as a shell tells a signal
