"""A user's SCR program as a pilot. It is served on a port of its own, and the race is relayed to it tick by tick."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError
from sim_bridge.notices import warn_once
from sim_bridge.pilots.pilot import Pilot
from sim_bridge.programs import Program, words_of
from sim_bridge.scr.client import LARGEST_DATAGRAM
from sim_bridge.scr.codec import IDENTIFIED, SHUTDOWN
from sim_bridge.scr.server_codec import decode_controls, decode_init, encode_state
from sim_bridge.scr.telemetry import META, Telemetry, make_controls
from sim_bridge.torcs.server import LOOPBACK, bind

PORT_MARK = "{port}"
GREETING_PATIENCE, REPLY_PATIENCE, EXIT_PATIENCE = 60.0, 1.0, 2.0  # seconds
MOST_SILENT_TICKS = 10  # in a row
STANDARD_ERROR = 2  # the program's output goes there, so that ours stays apart


def client_words(command: str) -> list[str]:
    if PORT_MARK not in command:
        raise RacerError(
            f"client:{command} lacks {PORT_MARK}, where the program is told its port. Quote the whole of it, as in "
            "'client:python snakeoil.py --port {port}'."
        )
    return words_of(command, "client command")


def has_fixed_port(words: list[str]) -> bool:
    """Whether the program is not told its port, and so is served on SCR's own."""
    return not any(PORT_MARK in word for word in words)


def client_name(words: list[str]) -> str:
    """That of its script, or else of its program."""
    return Path(next((word for word in words[1:] if Path(word).suffix and Path(word).exists()), words[0])).stem


class ClientPilot(Pilot):
    def __init__(self, words: list[str], name: str) -> None:
        self._words, self._name = words, name
        self._controls, self._silent_ticks, self._retired = make_controls(brake=1), 0, False
        self._address: tuple[str, int] | None = None

    @contextmanager
    def started(self) -> Iterator[None]:
        with closing(bind(LOOPBACK, 0)) as self._socket:
            words = [word.replace(PORT_MARK, str(self._socket.getsockname()[1])) for word in self._words]
            self._program = Program(words, STANDARD_ERROR)
            try:
                self._await_greeting()
                yield
                self._tell(SHUTDOWN + b"\0")
                self._program.wait(EXIT_PATIENCE)
            finally:
                self._program.close()

    def _tell(self, datagram: bytes) -> None:
        if self._address:
            with suppress(ConnectionError):  # it has ended, which the next tick notices
                self._socket.sendto(datagram, self._address)

    def _datagrams(self, patience: float) -> Iterator[tuple[bytes, tuple[str, int]]]:
        """Until the time is up, or the program has ended."""
        deadline = time.monotonic() + patience
        while True:
            self._socket.settimeout(min(0.05, patience))
            try:
                yield self._socket.recvfrom(LARGEST_DATAGRAM)
            except (TimeoutError, BlockingIOError, ConnectionError):
                if not patience or self._program.status is not None:
                    return
            if time.monotonic() > deadline + 0.05:
                return

    def _await_greeting(self) -> None:
        for datagram, sender in self._datagrams(GREETING_PATIENCE):
            if angles := decode_init(datagram):
                self.angles, self._address = angles, sender
                self._tell(IDENTIFIED + b"\0")
                return
        status = self._program.status
        fate = f"sent no greeting in {GREETING_PATIENCE:g} s" if status is None else f"ended with status {status}"
        raise RacerError(
            f"The client {self._name} {fate} before the race. It must send SCR(init ...) to {LOOPBACK}, "
            f"port {PORT_MARK}."
        )

    def _replies(self, patience: float) -> Iterator[Array]:
        for datagram, sender in self._datagrams(patience):
            if sender == self._address and (controls := decode_controls(datagram)) is not None:
                yield controls

    def _retire(self, reason: str) -> None:
        warn_once(f"The client {self._name} {reason}, so its car stops.")
        self._tell(SHUTDOWN + b"\0")
        self._controls, self._retired = make_controls(brake=1), True

    def _note_silence(self) -> None:
        self._silent_ticks += 1
        if status := self._program.status:
            raise RacerError(f"The client {self._name} ended with status {status} in mid-race; see its output above.")
        if status == 0:
            self._retire("has ended")
        elif self._silent_ticks >= MOST_SILENT_TICKS:
            raise RacerError(
                f"The client {self._name} has not answered {MOST_SILENT_TICKS} states in a row, with "
                f"{REPLY_PATIENCE:g} s for each. It must answer with controls such as (accel 1)(gear 1)(steer 0)."
            )

    def __call__(self, state: Telemetry) -> Array:
        if self._retired:
            return self._controls
        for late in self._replies(0):  # left in the queue, they would delay every later one
            self._controls = late
        self._tell(encode_state(state))
        if (reply := next(self._replies(REPLY_PATIENCE), None)) is None:
            self._note_silence()
        else:
            self._controls, self._silent_ticks = reply, 0
        if self._controls[META]:
            self._retire("asked for a restart")
        return self._controls
