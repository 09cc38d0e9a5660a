"""The batch engine: many independent races in one TORCS, stepped over shared memory."""

import math
import mmap
import socket
import struct
import tempfile
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.engines.protocol import COMMAND, PERIOD, Kind, Reply
from sim_bridge.scr.camera import CarCamera
from sim_bridge.scr.telemetry import COLUMN_COUNT, Telemetry
from sim_bridge.task.driving.aids import Aids
from sim_bridge.torcs.process import START_PATIENCE, TorcsProcess
from sim_bridge.torcs.race import Race
from sim_bridge.torcs.shared import describe_record
from sim_bridge.torcs.view import with_cameras


class Wiring(NamedTuple):
    """How the car of one seat is driven."""

    angles: Sequence[float]
    aids: Aids
    piloted: bool = False  # it gets a pilot's controls on every tick, in place of the aids'
    camera: CarCamera | None = None  # all the cameras of a batch give pictures of one shape


class BatchEngine:
    """An Engine with a row for every car, in grid order. Robots ignore DRIVE's controls. Its other half is
    native/batch.c."""

    can_recover = True
    borrows_server = False

    def __init__(self, race: Race, races: int, seats: Sequence[Wiring], patience: float = 10.0) -> None:
        self.race, self.races, self.cars_per_race, self._patience = race, races, len(race.grid), patience
        self._angles = np.array([seat.angles for seat in seats])
        self._aids = np.array([seat.aids.record() for seat in seats])
        self._piloted = [seat.piloted for seat in seats]
        self._view = with_cameras(None, {index: seat.camera for index, seat in enumerate(seats)})
        self.process: TorcsProcess | None = None

    def _share_memory(self, file: int) -> None:
        """Lays it out as `serve_batch` does."""
        memory = np.frombuffer(mmap.mmap(file, 0), self._memory_layout())[0]
        memory["seats"]["angles"], memory["seats"]["aids"] = self._angles, self._aids
        memory["seats"]["piloted"] = self._piloted
        self._commands = memory["commands"]
        extra = {"picture": memory["pictures"]} if self._view else {}  # only of the cars that have a camera
        self._reply = Reply(Telemetry(memory["telemetry"], extra), memory["periods"])

    def _memory_layout(self) -> np.dtype[np.void]:
        cars = self.races * self.cars_per_race
        seat = np.dtype([("angles", float, self._angles.shape[1:]), ("aids", self._aids.dtype), ("piloted", float)])
        cameras = list(self._view.car_cameras.values()) if self._view else []
        return np.dtype(
            [
                ("seats", seat, (self.cars_per_race,)),
                ("commands", COMMAND, (cars,)),
                ("periods", PERIOD, (cars,)),
                ("telemetry", float, (cars, COLUMN_COUNT)),
                ("pictures", np.uint8, (self.races * len(cameras), *(cameras[0].shape if cameras else ()))),
            ]
        )

    def launch(self) -> None:
        self.close()
        self._line, far_end = socket.socketpair()
        with far_end, tempfile.TemporaryFile() as memory:  # not every Python has os.memfd_create
            memory.write(bytes(self._memory_layout().itemsize))  # a full disk shows here, and not as a crash later
            memory.flush()
            self._share_memory(memory.fileno())
            settings = {
                "BATCH_RACES": self.races,
                "BATCH_LINE": far_end.fileno(),
                "BATCH_MEMORY": memory.fileno(),
                "SHARED_KINDS": "".join(f"{kind.name} " for kind in sorted(Kind)),
                "SHARED_COMMAND": describe_record(COMMAND),
                "SHARED_PERIOD": describe_record(PERIOD),
                "SHARED_AIDS": describe_record(self._aids.dtype),
            }
            self.process = TorcsProcess(self.race, settings, [far_end.fileno(), memory.fileno()], self._view)
        self._line.settimeout(START_PATIENCE)
        self.receive()
        self._line.settimeout(None)  # Python's timeout would double the system calls of a step
        seconds, microseconds = divmod(math.ceil(self._patience * 1e6), 10**6)
        self._line.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", seconds, microseconds))

    def send(self, commands: Array) -> None:
        self._commands[:] = commands
        try:
            self._line.send(b"\0")
        except OSError:
            self.receive()

    def receive(self) -> Reply:
        assert self.process
        try:
            if self._line.recv(1):
                return self._reply
        except OSError:
            pass
        raise self.process.fault(f"did not answer for {self._patience:g} s")

    def pictures(self) -> list[Array]:
        return []

    def close(self) -> None:
        if self.process:
            self.process.close()
            self._line.close()
        self.process = None
