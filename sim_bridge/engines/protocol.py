"""What an environment asks of a TORCS, however it is reached."""

from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.scr.telemetry import Telemetry


class Kind(IntEnum):
    """What a command tells its car to do."""

    IDLE = 0
    DRIVE = 1  # for one control period, through the aids
    SENSE = 2  # read the costly sensors, which DRIVE may leave stale: the range finders and the camera
    GRID = 3  # start an episode on the grid
    PLACE = 4  # start one anywhere; like the next two, only in an engine that can place cars
    REWIND = 5  # start one 1.5 to 3 seconds before the end of the last
    BARE_PHYSICS = 6  # for benchmarks: a control period of physics alone, which is then forgotten
    DRIVE_ON = 7  # the next tick of a control period that is unfinished
    REJOIN = 8  # as PLACE, but into a race that goes on; its other cars are IDLE, and notice only the new neighbour


COMMAND = np.dtype(
    [
        ("kind", float),
        # For DRIVE.
        ("steering", float),
        ("throttle", float),
        ("brake", float),
        ("gear", float),  # NaN leaves it to the gearbox
        ("clutch", float),  # for a pilot's car, whose controls bypass the aids
        ("period", float),  # s
        ("late_share", float),  # of the ticks, on which the previous controls stay in force
        ("late_seed", float),  # from 0 to 1; it decides which ticks those are
        # For PLACE and REJOIN.
        ("from_start", float),  # m; in a race of several cars, NaN puts the car near the first
        ("track_pos", float),
        ("angle", float),  # rad
        ("speed", float),  # m/s
        ("fuel", float),  # l; for GRID too, where 0 is the race's own load
        ("clock", float),  # s into the race
    ]
)
# The control period that DRIVE has driven: its simulated seconds, and how fast `angle` changed in its last tick.
# `contact` is 1 if the car touched another; only the batch knows.
# `blown_up` is 1 if the physics ended in NaN, as TORCS's does on rare occasions; the sensors then stand as they did.
# `unfinished` is 1 while ticks of it remain: a race with pilots stops after each, for their controls.
PERIOD = np.dtype([(name, float) for name in ("seconds", "angle_rate", "contact", "blown_up", "unfinished")])
POSE_COLUMNS = ("from_start", "x", "y", "yaw", "speed_x")


class Reply(NamedTuple):
    """A row per car. The engine's next command may overwrite the arrays."""

    telemetry: Telemetry  # each entry of `extra` has an item per car
    periods: Array  # of PERIOD
    race_over: bool = False  # the server has ended the race
    others: Array | None = None  # where the rest of its race truly is, if the engine knows: others x POSE_COLUMNS


class Engine(Protocol):
    """One TORCS that steps races x cars. Commands and replies have a row per car, race after race. Cars meet only those
    of their own race. Any method may raise TorcsFault."""

    races: int
    cars_per_race: int  # that we drive; built-in robots do not count

    @property
    def can_recover(self) -> bool:
        """Whether `launch` is worth trying after a fault."""

    @property
    def borrows_server(self) -> bool:
        """Whether it is connected to a server that is not ours, which it cannot share with another process."""

    def launch(self) -> None:
        """Starts a new TORCS in place of any old one."""

    def send(self, commands: Array) -> None:
        """Starts on these rows of COMMAND, and does not wait."""

    def receive(self) -> Reply | None:
        """Waits for TORCS. None means that the commands need another round: call again, after the other engines."""

    def pictures(self) -> list[Array]:
        """The 3D view of each race, or none if it draws none."""

    def close(self) -> None: ...
