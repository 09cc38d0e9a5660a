"""The user's own TORCS, started by their launch command."""

import os
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

from sim_bridge.errors import RacerError, TorcsFault
from sim_bridge.programs import Program, words_of
from sim_bridge.torcs.process import last_lines
from sim_bridge.torcs.server import LOOPBACK, bind


def _end(program: Program, log: Path, owner: int) -> None:
    program.close()
    if os.getpid() == owner:
        with suppress(OSError):
            log.unlink()


class ForeignTorcs:
    def __init__(self, command: str, host: str, port: int) -> None:
        words = words_of(command, "launch command")
        if host in (LOOPBACK, "localhost"):
            bind(LOOPBACK, port).close()  # whoever holds the port now is not the TORCS that we start
        descriptor, name = tempfile.mkstemp(prefix="torcs-racer-", suffix=".log")
        self._log = Path(name)
        with open(descriptor, "wb") as log:
            self._program = Program(words, log)
        self.close = weakref.finalize(self, _end, self._program, self._log, os.getpid())

    @property
    def running(self) -> bool:
        return self._program.status is None

    def fault(self, symptom: str) -> RacerError:
        return TorcsFault(f"Your TORCS {symptom if self.running else 'has ended'}.{last_lines(self._log)}")
