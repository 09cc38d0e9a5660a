"""Runs the user's own TORCS by their launch command, on any system.

A guard process stands between us and the command, and ends the command's
whole family of processes when we close its standard input or die.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import weakref
from contextlib import suppress
from pathlib import Path

import psutil

from sim_bridge.errors import RacerError, TorcsFault
from sim_bridge.torcs.process import last_lines
from sim_bridge.torcs.server import LOOPBACK, bind


def _end(guard: subprocess.Popen[bytes], log: Path, owner: int) -> None:
    if os.getpid() != owner:  # a forked copy must leave the TORCS of its parent alone
        return
    assert guard.stdin
    guard.stdin.close()
    try:
        guard.wait(10)
    except subprocess.TimeoutExpired:
        guard.kill()
        guard.wait()
    with suppress(OSError):
        log.unlink()


class ForeignTorcs:
    def __init__(self, command: str, host: str, port: int) -> None:
        try:
            words = [word.strip('"') for word in shlex.split(command, posix=os.name != "nt")]
        except ValueError as error:
            raise RacerError(f"The launch command {command!r} cannot be read: {error}.") from None
        if not words or not shutil.which(words[0]):
            raise RacerError(f"The launch command {command!r} names no program that exists. Give its full path.")
        if host in (LOOPBACK, "localhost"):
            bind(LOOPBACK, port).close()  # whoever holds the port now is not the TORCS that we start
        descriptor, name = tempfile.mkstemp(prefix="torcs-racer-", suffix=".log")
        self._log = Path(name)
        with open(descriptor, "wb") as log:
            # With -m, Python would import from the current folder, which may be a stranger's.
            start = f"import sys; sys.path[:] = {sys.path!a}; from {__name__} import _guard; _guard(sys.argv[1:])"
            guard = [sys.executable, "-c", start, *words]
            self._guard = subprocess.Popen(
                guard, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=os.name != "nt"
            )
        self.close = weakref.finalize(self, _end, self._guard, self._log, os.getpid())

    @property
    def running(self) -> bool:
        return self._guard.poll() is None

    def fault(self, symptom: str) -> RacerError:
        return TorcsFault(f"Your TORCS {symptom if self.running else 'has ended'}.{last_lines(self._log)}")


def _guard(command: list[str]) -> None:
    child = psutil.Popen(command, stdin=subprocess.DEVNULL)
    released = threading.Event()

    def follow_parent() -> None:
        while os.read(0, 1):
            pass
        released.set()

    threading.Thread(target=follow_parent, daemon=True).start()
    family = {child}
    while True:  # a wrapper script may exit and leave TORCS running, so relatives are noted as they appear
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
