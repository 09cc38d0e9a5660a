"""A user's SCR program as a pilot. It is served on a port of its own, and the race is relayed to it tick by tick."""

import math
import os
import re
import select
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError
from sim_bridge.notices import warn_once
from sim_bridge.pilots import client_ports
from sim_bridge.pilots.pilot import Pilot
from sim_bridge.programs import Program, words_of
from sim_bridge.scr.client import LARGEST_DATAGRAM
from sim_bridge.scr.codec import GROUP, IDENTIFIED, SHUTDOWN
from sim_bridge.scr.server_codec import decode_controls, decode_init, encode_state
from sim_bridge.scr.telemetry import CONTROL_NAMES, META, Telemetry, make_controls
from sim_bridge.torcs.server import LOOPBACK, bind

PORT_MARK = "{port}"
MISSPELT_MARK = re.compile(r"\{\s*port\s*\}|\$port\b|<port>", re.IGNORECASE)
INTERPRETER = re.compile(r"(py|python|pypy|java|node|sh|bash)[\d.]*(exe)?")
SCRIPT_SUFFIXES = (".py", ".js", ".jar", ".sh")
GREETING_PATIENCE, REPLY_PATIENCE, EXIT_PATIENCE = 60.0, 1.0, 2.0  # seconds
HINT_PATIENCE = 5.0  # seconds without a greeting
LOOK_INTERVAL = 0.1  # seconds
MOST_SILENT_TICKS = 10  # in a row
STANDARD_ERROR = 2  # the program's output goes there, so that ours stays apart

_on_scr_port: list["ClientPilot"] = []  # the client that this process serves there


def client_words(command: str) -> list[str]:
    words = words_of(command, "client command")
    if len(words) == 1 and INTERPRETER.fullmatch(Path(words[0]).name):
        raise RacerError(f"client:{command} names no script. Quote the whole of it, as in 'client:python snakeoil.py'.")
    if has_fixed_port(words) and (mark := MISSPELT_MARK.search(command)):
        raise RacerError(f"client:{command} has {mark[0]}. Where the program takes its port, write {PORT_MARK}.")
    return words


def has_fixed_port(words: list[str]) -> bool:
    """Whether the program is not told its port, and so is served on SCR's own."""
    return not any(PORT_MARK in word for word in words)


def client_name(words: list[str]) -> str:
    """That of its script or its Python module, or else of its program."""
    if words[1:2] == ["-m"] and words[2:]:
        return words[2].rpartition(".")[2]
    return Path(next((word for word in words[1:] if Path(word).suffix and os.path.exists(word)), words[0])).stem


def _port_of(line: socket.socket) -> int:
    return line.getsockname()[1]


class ClientPilot(Pilot):
    def __init__(self, words: list[str], name: str) -> None:
        self._words, self._name = words, name

    @contextmanager
    def started(self) -> Iterator[None]:
        self._controls, self._silent_ticks, self.has_stopped = make_controls(brake=1), 0, False
        self._address: tuple[str, int] | None = None
        self._garbled = b""  # its latest datagram that held no controls
        self._has_replied = False
        with ExitStack() as held:
            self._socket = held.enter_context(closing(self._listen()))
            words = [word.replace(PORT_MARK, str(_port_of(self._socket))) for word in self._words]
            self._program = held.enter_context(closing(Program(words, STANDARD_ERROR)))
            self._await_greeting()
            held.callback(self._socket.close)  # it may be another by now
            if _port_of(self._socket) == client_ports.SCR_PORT:
                _on_scr_port.append(self)
                held.callback(_on_scr_port.remove, self)
            yield
            self._tell(SHUTDOWN + b"\0")
            self._program.wait(EXIT_PATIENCE)

    def _patience(self, seconds: float) -> float:
        return seconds

    def _bind(self, port: int) -> socket.socket:
        return bind(LOOPBACK, port)

    def _listen(self) -> socket.socket:
        if not has_fixed_port(self._words):
            return self._bind(0)
        if _on_scr_port:
            raise self._clash("is not told a port, so it needs")
        try:
            return self._bind(client_ports.SCR_PORT)
        except RacerError:
            raise RacerError(
                f"The client {self._name} is not told a port, so it races on UDP port {client_ports.SCR_PORT}, but "
                "another program holds that, such as a TORCS or another race. End that program, or write "
                f"{PORT_MARK} in the command where the client takes its port."
            ) from None

    def _clash(self, reason: str) -> RacerError:
        return RacerError(
            f"The client {self._name} {reason} port {client_ports.SCR_PORT}, on which {_on_scr_port[0]._name} already "
            f"races. Only one client can: let the other take its port from its command, as {PORT_MARK}."
        )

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
        """A client may be slow to start. But once it has a socket, we also listen where it may be greeting in vain:
        after a few seconds of that, the league's scripts end every TORCS on the machine."""
        port, start = _port_of(self._socket), time.monotonic()
        lines, has_guessed = [self._socket], False
        borrowed = [other._socket for other in _on_scr_port if not other._has_replied]  # it waits for the same race
        try:
            while (waited := time.monotonic() - start) < self._patience(GREETING_PATIENCE):
                status = self._program.status
                strays = [line for line in client_ports.udp_sockets(self._program.pid) if line.raddr[1:] != (port,)]
                ready, _, _ = select.select(lines + borrowed, [], [], LOOK_INTERVAL)
                if any(self._is_greeted(line, port) for line in ready):
                    return
                if status is not None:
                    raise self._early_end(status, port)
                if strays and not has_guessed:
                    has_guessed = True
                    for guess in client_ports.likely_ports(self._words, strays):
                        with suppress(RacerError):  # it is busy
                            lines.append(self._bind(guess))
                if waited > self._patience(HINT_PATIENCE):
                    warn_once(f"Still waiting for the client {self._name} to greet. {self._way_out(port)}")
        finally:
            for line in lines:
                if line is not self._socket:
                    line.close()
        raise RacerError(f"The client {self._name} sent no greeting in {GREETING_PATIENCE:g} s. {self._way_out(port)}")

    def _early_end(self, status: int, port: int) -> RacerError:
        ended = f"The client {self._name} ended with status {status} before the race."
        script = next((word for word in self._words[1:] if not word.startswith("-")), "")
        if Path(script).suffix in SCRIPT_SUFFIXES and not os.path.exists(script):
            return RacerError(f"{ended} There is no file {script}. Check the path in its command.")
        return RacerError(
            f"{ended} See what it printed, and check its arguments. "
            f"It must send SCR(init ...) to {LOOPBACK}, port {port}."
        )

    def _way_out(self, port: int) -> str:
        return (
            f"It must send SCR(init ...) to {LOOPBACK}, port {port}, but may have a fixed port of its own. Let it take "
            "the port from its command, or start `racer serve --port N` with its number and run the client yourself."
        )

    def _is_greeted(self, line: socket.socket, given: int) -> bool:
        try:
            datagram, sender = line.recvfrom(LARGEST_DATAGRAM)
        except ConnectionError:
            return False
        port, angles = _port_of(line), decode_init(datagram)
        if not angles or not self._is_own(sender[1], port, given):
            return False
        if port not in (given, client_ports.SCR_PORT):
            raise RacerError(
                f"The client {self._name} has a fixed port: it greets port {port}, and its race is on port {given}. "
                f"Let it take the port from its command, or start `racer serve --port {port}` and run it yourself."
            )
        if port != given and _on_scr_port:
            raise self._clash("ignores the port that it is given, and greets")
        if port != given:
            warn_once(f"The client {self._name} ignores the port that it is given, so it races on its own, {port}.")
        self.angles, self._socket, self._address = angles, line, sender
        self._tell(IDENTIFIED + b"\0")
        return True

    def _is_own(self, sender: int, port: int, given: int) -> bool:
        """On a port that everyone knows, the greeting may be that of a client left over from another day."""
        if port == given and not has_fixed_port(self._words):
            return True
        if any(line.laddr.port == sender for line in client_ports.udp_sockets(self._program.pid)):
            return True
        if port != given:
            return False
        if is_stranger := client_ports.is_older(sender, self._program.pid):  # one in a container is no descendant
            warn_once(f"Another program, which is not the client {self._name}, greets port {port}. It gets no answer.")
        return not is_stranger

    def _replies(self, patience: float) -> Iterator[Array]:
        for datagram, sender in self._datagrams(patience):
            if sender != self._address:
                continue
            if (controls := decode_controls(datagram)) is None:
                self._garbled = datagram
                continue
            if not self._has_replied:
                self._has_replied = True
                self._name_strange_controls(datagram)
            yield controls

    def _name_strange_controls(self, datagram: bytes) -> None:
        if strange := [name for name, _ in GROUP.findall(datagram.decode("latin-1")) if name not in CONTROL_NAMES]:
            warn_once(
                f"The client {self._name} sends {', '.join(map(repr, strange))}, which a server skips. The controls "
                f"are {', '.join(CONTROL_NAMES)}."
            )

    def _retire(self, reason: str) -> None:
        warn_once(f"The client {self._name} {reason}, so its car stops.")
        self._tell(SHUTDOWN + b"\0")
        self._controls, self.has_stopped = make_controls(brake=1), True

    def _note_silence(self) -> None:
        self._silent_ticks += 1
        if status := self._program.status:
            raise RacerError(f"The client {self._name} ended with status {status} in mid-race; see its output above.")
        if status == 0:
            self._retire("has ended")
        elif self._silent_ticks >= MOST_SILENT_TICKS:
            garbled = f" It sent {self._garbled[:80]!r}." if self._garbled else ""
            raise RacerError(
                f"The client {self._name} has not answered {MOST_SILENT_TICKS} states in a row, with "
                f"{REPLY_PATIENCE:g} s for each.{garbled} It must answer with finite controls such as "
                "(accel 1)(gear 1)(steer 0)."
            )

    def __call__(self, state: Telemetry) -> Array:
        if self.has_stopped:
            return self._controls
        for late in self._replies(0):  # left in the queue, they would delay every later one
            self._controls = late
        self._tell(encode_state(state))
        if (reply := next(self._replies(self._patience(REPLY_PATIENCE)), None)) is None:
            self._note_silence()
        else:
            self._controls, self._silent_ticks = reply, 0
        if self._controls[META]:
            self._retire("asked for a restart")
        return self._controls


class SupervisedClientPilot(ClientPilot):
    """For a caller that judges by itself when the client hangs, so that no reply is ever late on a busy machine.

    Any number of these can race on SCR's own port, if they start one at a time: once a client has greeted, its socket
    takes only its datagrams, which leaves the port free for the next greeting.
    """

    def _patience(self, seconds: float) -> float:
        return math.inf

    def _bind(self, port: int) -> socket.socket:
        return client_ports.bind_shared() if port == client_ports.SCR_PORT else bind(LOOPBACK, port)

    def _await_greeting(self) -> None:
        super()._await_greeting()
        assert self._address
        self._socket.connect(self._address)
