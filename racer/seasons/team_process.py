"""A team's driver in a process of its own, so that nothing it does can stop a race. team_main.py is the other end."""

import json
import os
import secrets
import select
import signal
import socket
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

import psutil

from racer.seasons.team_clock import LOOK_INTERVAL, TeamClock
from racer.seasons.team_log import TeamLog
from racer.seasons.team_main import SHOW_STACK, main
from sim_bridge.errors import RacerError
from sim_bridge.programs import Program

FREE_OUTPUT, OUTPUT_PER_TICK = 1 << 20, 4 << 10  # bytes that a team may print
LONGEST_MESSAGE = 1 << 20  # bytes
CHUNK = 1 << 16  # bytes; as much as a pipe holds
EXIT_PATIENCE = 10.0  # seconds
SIGNAL_STATUS = 128  # and the signal's number
# A result must not depend on the number of cores, or on the order of a set. Unbuffered output survives a crash.
ENVIRONMENT = ("PYTHONHASHSEED=0", "PYTHONUNBUFFERED=1", "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1")
CREDENTIALS = struct.Struct("3i")  # the process, user and group at the other end of a socket


class TeamFault(Exception):
    """Why a team does not start, or retires."""


def _command(address: str) -> list[str]:
    path = [os.path.abspath(folder) for folder in sys.path]
    start = f"import sys; sys.path[:] = {path!a}; from {main.__module__} import main; main()"
    return ["env", *ENVIRONMENT, sys.executable, "-c", start, address]


def _ending(status: int | None) -> str:
    if status and status - SIGNAL_STATUS in signal.valid_signals():
        return f"Its program crashed: {signal.strsignal(status - SIGNAL_STATUS)}."
    return "Its program ended" + ("." if status is None else f" with status {status}.")


class TeamProcess:
    def __init__(self, log: TeamLog) -> None:
        self._log, self._allowed_output = log, FREE_OUTPUT

    @contextmanager
    def running(self) -> Iterator[None]:
        with ExitStack() as held:
            self._output, writing = os.pipe()
            held.callback(os.close, self._output)
            held.callback(os.close, writing)  # it stays open, so the pipe is readable only when it holds something
            listener, address = held.enter_context(socket.socket(socket.AF_UNIX)), f"racer-{secrets.token_hex(16)}"
            listener.bind("\0" + address)
            listener.listen()
            self._program = held.enter_context(closing(Program(_command(address), writing)))
            self._line = held.enter_context(self._accept(listener))
            yield

    def _accept(self, listener: socket.socket) -> socket.socket:
        """So far only our own code has run, so a failure is no team's."""
        while self._program.status is None:
            if select.select([listener], [], [], LOOK_INTERVAL)[0]:
                line, _ = listener.accept()
                pid, user, _ = CREDENTIALS.unpack(
                    line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, CREDENTIALS.size)
                )
                if user == os.geteuid():
                    self._process = psutil.Process(pid)
                    return line
                line.close()
            self._read_output()
        self._read_output()
        raise RacerError(f"A process for a team could not be started. {self._log.text()[-1000:]}")

    def allow(self, seconds: float) -> None:
        """For the answers from now on."""
        self._clock = TeamClock(self._process, seconds)

    def _read_output(self, patience: float = 0) -> None:
        if select.select([self._output], [], [], patience)[0]:
            self._log.write(os.read(self._output, CHUNK))

    def _hung(self) -> TeamFault:
        with suppress(psutil.Error):
            self._process.send_signal(SHOW_STACK)
            self._read_output(patience=2)
            time.sleep(LOOK_INTERVAL)
            self._read_output()
        return TeamFault(f"Its program hung or is too slow: it used up the {self._clock.seconds:g} s that it may take.")

    def _pieces(self) -> Iterator[bytes]:
        """Whatever it printed before a piece is counted first, so a flood is noticed on the same tick in every run."""
        self._clock.begin_wait()
        next_look = time.monotonic() + LOOK_INTERVAL
        while True:
            ready, _, _ = select.select(
                [self._line.fileno(), self._output], [], [], max(0, next_look - time.monotonic())
            )
            if ready:
                self._read_output()
            if self._log.size > self._allowed_output:
                raise TeamFault(
                    f"Its program flooded its output. It may print {FREE_OUTPUT >> 20} MiB, and "
                    f"{OUTPUT_PER_TICK >> 10} KiB more for each tick."
                )
            if self._line.fileno() in ready:
                yield self._line.recv(CHUNK)
            elif time.monotonic() >= next_look:
                self._clock.look()
                next_look = time.monotonic() + LOOK_INTERVAL
                if self._clock.left <= 0:
                    raise self._hung()

    def ask(self, message: Any) -> dict[str, Any]:
        self._allowed_output += OUTPUT_PER_TICK
        text = b""
        with suppress(ConnectionError):
            self._line.sendall(json.dumps(message).encode() + b"\n")
            for piece in self._pieces():
                text += piece
                if not piece or piece.endswith(b"\n") or len(text) > LONGEST_MESSAGE:
                    break
        if not text:
            self._program.wait(EXIT_PATIENCE)
            self._read_output()
            raise TeamFault(_ending(self._program.status))
        if "error" in (answer := json.loads(text)):
            raise TeamFault(answer["error"])
        return answer

    def let_finish(self) -> None:
        """Its race is over, and it may still want to save something."""
        with suppress(TeamFault, OSError):
            self._line.shutdown(socket.SHUT_WR)
            self.allow(self._clock.seconds)
            for piece in self._pieces():
                if not piece:
                    break
