"""Races of several cars in a batch, seen from the cars that the agent drives."""

from collections.abc import Mapping, Sequence

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.engines.batch import BatchEngine
from sim_bridge.engines.protocol import COMMAND, POSE_COLUMNS, Kind, Reply
from sim_bridge.engines.starts import Starts
from sim_bridge.pilots.pilot import BatchPilot
from sim_bridge.scr.telemetry import ACCEL, BRAKE, CLUTCH, GEAR, STEER, Telemetry

STARTING_KINDS = (Kind.GRID, Kind.PLACE, Kind.REWIND)
CONTROL_OF = {"steering": STEER, "throttle": ACCEL, "brake": BRAKE, "gear": GEAR, "clutch": CLUTCH}


class FieldEngine:
    """An Engine. It fills in the opponents' commands, and leaves their rows out of its replies. Their pilots are
    asked on every tick, as in any race. All the agent's cars of a race that are not idle must get commands of one
    kind."""

    can_recover = True
    borrows_server = False

    def __init__(
        self, batch: BatchEngine, own_seats: Sequence[int], pilots: Mapping[int, BatchPilot], starts: Starts
    ) -> None:
        """`pilots` are by seat. `starts` is for one car, on this track."""
        self.batch, self.races, self.cars_per_race = batch, batch.races, len(own_seats)
        self._own, self.pilots, self._starts = list(own_seats), pilots, starts
        seats = range(batch.cars_per_race)
        self._others = np.array([[other for other in seats if other != own] for own in own_seats])
        self._commands = np.zeros((batch.races, batch.cars_per_race), COMMAND)
        self._driving = np.zeros(batch.races, bool)  # the races whose control period is not yet over

    def launch(self) -> None:
        self.batch.launch()

    def telemetry_of(self, seat: int) -> Telemetry:
        """Of that seat's car in each race."""
        return Telemetry(self._latest.telemetry.data[seat :: self.batch.cars_per_race].copy())

    def _send(self) -> None:
        if self._driving.any():
            for seat, pilot in self.pilots.items():
                controls = pilot.drive(self.telemetry_of(seat), self._driving)
                for name, column in CONTROL_OF.items():
                    self._commands[name][:, seat] = controls[:, column]
        self.batch.send(self._commands.reshape(-1))

    def send(self, commands: Array) -> None:
        own = commands.reshape(self.races, -1)
        kinds = own["kind"].max(1)
        self._commands[:] = own[:, :1]
        self._commands["kind"][kinds == Kind.REJOIN] = Kind.IDLE
        for name, value in {"late_share": 0, "from_start": np.nan}.items():
            self._commands[name] = value
        self._commands[:, self._own] = own
        for race in np.flatnonzero(kinds == Kind.PLACE):
            self._starts.gather_field(self._commands[race], self._own[0])
        if self.pilots and (starting := np.isin(kinds, STARTING_KINDS)).any():
            for pilot in self.pilots.values():
                pilot.start(starting)
        self._driving = kinds == Kind.DRIVE
        self._send()

    def receive(self) -> Reply | None:
        self._latest = latest = self.batch.receive()
        periods = latest.periods.reshape(self._commands.shape)
        self._driving &= periods["unfinished"][:, 0] > 0
        if self._driving.any():
            self._commands["kind"] = Kind.DRIVE_ON * self._driving[:, None]
            self._send()
            return None
        poses = np.stack([getattr(latest.telemetry, name) for name in POSE_COLUMNS], 1)
        others = poses.reshape(*self._commands.shape, -1)[:, self._others]
        data = latest.telemetry.data.reshape(*self._commands.shape, -1)[:, self._own]
        return Reply(
            Telemetry(data.reshape(-1, data.shape[-1]), latest.telemetry.extra),  # only our own cars have cameras
            periods[:, self._own].reshape(-1),
            others=others.reshape(-1, *others.shape[2:]),
        )

    def pictures(self) -> list[Array]:
        return []

    def close(self) -> None:
        self.batch.close()
        for pilot in self.pilots.values():
            pilot.close()
