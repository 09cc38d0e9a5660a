"""Runs a user's program without a shell, on any system.

A guard process stands between us and the program, and ends its whole family of processes when we write to the guard's
standard input or die. The guard's exit status is the program's.
"""

import ctypes
import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Iterable
from contextlib import suppress
from typing import IO, Any

import psutil

from sim_bridge.errors import RacerError

PR_SET_CHILD_SUBREAPER = 36  # of Linux's prctl
KILL_PATIENCE = 5.0  # seconds; a process that runs as another user cannot be killed at all
SEARCH_PERIOD = 5.0  # seconds
GUARD_PATIENCE = 60.0  # seconds; on a busy machine it may still be starting


def split_command(command: str) -> list[str]:
    """As this system's shell would. It may raise ValueError."""
    reader = shlex.shlex(command, posix=True)
    reader.whitespace_split, reader.commenters = True, ""
    if sys.platform == "win32":  # backslashes and apostrophes are parts of file names there
        reader.escape, reader.quotes = "", '"'
    return list(reader)


def _quoted_for_windows(word: str) -> str:
    return word if re.fullmatch(r"[\w.:/\\-]+", word) else '"' + word.replace('"', '""') + '"'


def command_of(words: Iterable[object]) -> str:
    """For the user to paste into this system's shell."""
    quoted = _quoted_for_windows if sys.platform == "win32" else shlex.quote
    return " ".join(quoted(str(word)) for word in words)


def words_of(command: str, kind: str) -> list[str]:
    try:
        words = split_command(command)
    except ValueError as error:
        raise RacerError(f"The {kind} {command!r} cannot be read: {error}.") from None
    if not words or not shutil.which(words[0]):
        raise RacerError(f"The {kind} {command!r} names no program that exists. Give its full path.")
    return words


def _end(guard: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() != owner:  # a forked copy must leave the program of its parent alone
        return
    try:
        guard.communicate(b"end", GUARD_PATIENCE)  # closing the pipe is not enough while a forked copy holds it too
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
    def pid(self) -> int:
        """The guard's, whose descendants are the program."""
        return self._guard.pid

    @property
    def status(self) -> int | None:
        """None while it runs."""
        return self._guard.poll()

    def wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._guard.wait(seconds)


def _with_offspring(family: set[psutil.Process]) -> set[psutil.Process]:
    """Off Linux an orphan is no longer our descendant, so it is known only if it was noted in time."""
    return family | set(psutil.Process().children(recursive=True))


def _survivors(family: set[psutil.Process], patience: float) -> set[psutil.Process]:
    return set(psutil.wait_procs(list(family), timeout=patience)[1])


def _watch(family: set[psutil.Process], released: threading.Event) -> set[psutil.Process]:
    """Until it is time to search for offspring again, which is dear: it reads the list of all processes."""
    next_search = time.monotonic() + (SEARCH_PERIOD if sys.platform == "linux" else 0)  # Linux keeps orphans for us
    while (family := _survivors(family, patience=0)) and not released.wait(0.1):
        if time.monotonic() > next_search:
            break
    return family


def _kill(family: set[psutil.Process]) -> None:
    """Any member may start another until it is dead, so we look again until nobody is found."""
    deadline = time.monotonic() + KILL_PATIENCE
    while (family := _with_offspring(family)) and time.monotonic() < deadline:
        for member in family:
            with suppress(psutil.Error):
                member.kill()
        family = _survivors(family, patience=0.1)


def _guard(command: list[str]) -> None:
    if sys.platform == "linux":  # a wrapper script may exit and leave its program running, which then is our child
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    try:
        child = psutil.Popen(command, stdin=subprocess.DEVNULL)
    except OSError as error:
        sys.exit(f"Cannot start {command[0]}: {error.strerror}.")
    released = threading.Event()

    def follow_parent() -> None:
        os.read(0, 1)
        released.set()

    threading.Thread(target=follow_parent, daemon=True).start()
    family: set[psutil.Process] = {child}
    while not released.is_set() and (family := _with_offspring(family)):
        family = _watch(family, released)
    _kill(family)
    status = child.poll() or 0
    os._exit(status if status >= 0 else 128 - status)  # as a shell tells a signal
