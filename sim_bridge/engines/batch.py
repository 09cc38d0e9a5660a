"""The batch transport: many independent cars in one TORCS, stepped over shared memory."""

import mmap
import socket
import tempfile
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.errors import require
from sim_bridge.scr.telemetry import COLUMN_COUNT, CONTROL_NAMES
from sim_bridge.torcs.process import START_PATIENCE, TorcsProcess
from sim_bridge.torcs.race import Race

MOST_BATCH_CARS = 4096
COMMAND_WIDTH = 1 + len(CONTROL_NAMES)


class Order(IntEnum):
    """The first number of a car's command. PLACE is followed by distFromStart, trackPos, angle, speed in m/s,
    fuel and the race clock; GRID may have the fuel in the same column."""

    IDLE = 0
    DRIVE = 1  # one tick with these controls, over UDP only
    SENSE = 2  # read the range finders, which HOLD leaves alone
    GRID = 3
    PLACE = 4
    REWIND = 5
    BARE_PHYSICS = 6
    # One control period through the aids, in a batch only. Followed by steering, throttle, brake, the period, a manual
    # gear or NaN, the share of late replies and a number from 0 to 1 that seeds them.
    HOLD = 7


class Batch:
    def __init__(self, race: Race, cars: int, angles: Sequence[float], aids: Array, patience: float = 10.0) -> None:
        require(1 <= cars <= MOST_BATCH_CARS, "The number of cars", cars, f"from 1 to {MOST_BATCH_CARS}")
        self.race, self._cars, self._patience = race, cars, patience
        self._header = np.concatenate([angles, aids])
        self.process: TorcsProcess | None = None
        self.race_over = False

    def launch(self) -> None:
        self.close()
        sizes = np.cumsum([len(self._header), self._cars * COMMAND_WIDTH, self._cars * COLUMN_COUNT])
        self._line, far_end = socket.socketpair()
        with far_end, tempfile.TemporaryFile() as memory:  # not every Python has os.memfd_create
            memory.write(bytes(8 * sizes[-1]))  # a full disk shows here, and not as a crash in the mapping
            memory.flush()
            header, commands, rows = np.split(np.frombuffer(mmap.mmap(memory.fileno(), 0)), sizes[:-1])
            header[:] = self._header
            self._commands, self.rows = commands.reshape(self._cars, -1), rows.reshape(self._cars, -1)
            settings = {"BATCH_CARS": self._cars, "BATCH_LINE": far_end.fileno(), "BATCH_MEMORY": memory.fileno()}
            self.process = TorcsProcess(self.race, settings, [far_end.fileno(), memory.fileno()])
        self._line.settimeout(START_PATIENCE)
        self.receive()
        self._line.settimeout(self._patience)

    def send(self, commands: Array) -> None:
        self._commands[:] = commands
        try:
            self._line.send(b"\0")
        except OSError:
            self.receive()

    def receive(self) -> Array:
        """Telemetry rows, in shared memory: the next command overwrites them."""
        assert self.process
        try:
            if self._line.recv(1):
                return self.rows
        except OSError:
            pass
        raise self.process.fault(f"did not answer for {self._patience:g} s")

    @property
    def held(self) -> Array:
        """After HOLD: each car's simulated seconds, and how fast its angle changed in the last tick."""
        return self._commands[:, 1:3]

    def close(self) -> None:
        if self.process:
            self.process.close()
            self._line.close()
        self.process = None
