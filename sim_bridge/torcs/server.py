"""A local TORCS race with SCR servers, and the race engine's results."""

import errno
import os
import socket
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError, require
from sim_bridge.scr.telemetry import COLUMN_COUNT, CONTROL_NAMES
from sim_bridge.torcs.process import TorcsProcess
from sim_bridge.torcs.race import Race, ScrCar
from sim_bridge.torcs.results import Announcement, Result, results_in
from sim_bridge.torcs.view import View

LOOPBACK = "127.0.0.1"


class Tape(NamedTuple):
    """One car's ticks."""

    states: Array
    controls: Array
    clock: Array  # seconds from the green light
    angles: tuple[float, ...]  # of its range finders, if it had a client


def bind(host: str, port: int) -> socket.socket:
    require(0 <= port < 65536, "The port", port, "from 0 to 65535")
    listener = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        if error.errno == errno.EADDRINUSE:
            raise RacerError(
                f"UDP port {port} is busy: another program holds it. End that program, or choose another port."
            ) from None
        raise RacerError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose an address of this machine."
        ) from None
    return listener


def _pipe(reader: ExitStack, writer: ExitStack) -> tuple[int, int]:
    """Each closes its own end."""
    reading, writing = os.pipe()
    reader.callback(os.close, reading)
    writer.callback(os.close, writing)
    return reading, writing


class Server:
    """By default it is private: free loopback ports, lock step, and our extra fields in each state."""

    def __init__(
        self,
        race: Race,
        *,
        public: tuple[str, int] | None = None,  # the host and the port of slot 0
        timeout: float = 0,  # seconds to wait for a reply; 0 is lock step
        speed: float = 0,  # times real time; 0 is as fast as possible
        view: View | None = None,
        watched: Sequence[int] = (),  # seats of robots whose telemetry is sent too
        piloted: Sequence[int] = (),  # seats that stay private on a public server
        record: bool = False,  # keeps a tape of every car in the latest race
        like_vtorcs: bool = False,  # its tick and its fields, with `img` for a client that has a camera
    ) -> None:
        self.race, self.view = race, view
        self.ports: dict[int, int] = {}  # by seat
        self.frame_pipe = self.picture_pipe = -1
        settings: dict[str, object] = {"TIMEOUT": timeout, "SPEED": speed}
        settings |= {"RECORD": int(record), "VTORCS": int(like_vtorcs)}
        with ExitStack() as handed_over, ExitStack() as kept:
            sockets, own = {}, {}
            for seat, car in enumerate(race.grid):
                if isinstance(car, ScrCar) or seat in watched:
                    own[seat] = not public or seat in piloted
                    address = (
                        (public[0], public[1] and public[1] + car.slot) if public and not own[seat] else (LOOPBACK, 0)
                    )
                    listener = handed_over.enter_context(bind(*address))
                    sockets[seat], self.ports[seat] = listener.fileno(), listener.getsockname()[1]
            settings["SEATS"] = " ".join(f"{seat}:{descriptor}:{own[seat]:d}" for seat, descriptor in sockets.items())
            descriptors = list(sockets.values())
            if view:
                self.frame_pipe, frames = _pipe(kept, handed_over)
                self.picture_pipe, pictures = _pipe(kept, handed_over)
                descriptors += [frames, pictures]
                settings |= {"FRAME_PIPE": frames, "PICTURE_PIPE": pictures}
            self.process = TorcsProcess(race, settings, descriptors, view)
            kept.callback(self.process.close)
            self.process.wait_for("ready")
            self.close = weakref.finalize(self, kept.pop_all().close)

    def clients(self) -> dict[int, Announcement]:
        """By seat: each client's range finders, and the counts of its datagrams. Call it once the race has ended."""
        return {own["car"]: own for own in self.process.events if own["event"] == "client"}

    def tape(self, seat: int) -> Tape:
        """Call it once the race has ended."""
        file, width = self.process.folder / f"tape-{seat}.f32", COLUMN_COUNT + len(CONTROL_NAMES) + 1
        rows = (np.fromfile(file, np.float32) if file.exists() else np.zeros(0, np.float32)).reshape(-1, width)
        angles = tuple(map(float, self.clients().get(seat, {}).get("angles", ())))
        return Tape(rows[:, :COLUMN_COUNT], rows[:, COLUMN_COUNT:-1], rows[:, -1], angles)

    def results(self) -> list[Result]:
        """In grid order. Call it once the race has ended or been stopped."""
        self.process.new_events()
        results = results_in(self.process.events)
        if len(results) < len(self.race.grid):
            raise self.process.fault("gave no result")
        return results
