"""Races of several cars in a batch, seen from the cars that the agent drives."""

from collections.abc import Mapping, Sequence

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.engines.batch import BatchEngine
from sim_bridge.engines.protocol import COMMAND, POSE_COLUMNS, Kind, Reply
from sim_bridge.engines.rivals import RivalCars
from sim_bridge.engines.starts import Starts
from sim_bridge.scr.telemetry import Telemetry

STARTING_KINDS = (Kind.GRID, Kind.PLACE, Kind.REWIND)


class FieldEngine:
    """An Engine. It fills in the commands of the robots and the rivals, and leaves their rows out of its replies.
    All the agent's cars of a race must get commands of one kind."""

    can_recover = True
    borrows_server = False

    def __init__(
        self, batch: BatchEngine, own_places: Sequence[int], rivals: Mapping[int, RivalCars], starts: Starts
    ) -> None:
        """Places are on the grid. `starts` is for one car, on this track."""
        self.batch, self.races, self.cars_per_race = batch, batch.races, len(own_places)
        self._own, self._rivals, self._starts = list(own_places), rivals, starts
        places = range(batch.cars_per_race)
        self._others = np.array([[other for other in places if other != own] for own in own_places])
        self._commands = np.zeros((batch.races, batch.cars_per_race), COMMAND)

    def launch(self) -> None:
        self.batch.launch()

    def _rows(self, reply: Reply, places: int | list[int]) -> Reply:
        data = reply.telemetry.data.reshape(*self._commands.shape, -1)[:, places]
        periods = reply.periods.reshape(self._commands.shape)[:, places]
        return Reply(Telemetry(data.reshape(-1, data.shape[-1])), periods.reshape(-1))

    def _run(self, kinds: Array) -> Reply:
        self._commands["kind"] = kinds[:, None]
        self.batch.send(self._commands.reshape(-1))
        return self.batch.receive()

    def _drive_rivals(self, driving: Array) -> None:
        if any("ranges" in rival.needs for rival in self._rivals.values()):
            self._latest = self._run(Kind.SENSE * driving)
        for place, rival in self._rivals.items():
            commands = self._commands[:, place]
            wished = rival.wishes(self._rows(self._latest, place), driving)
            commands["steering"], commands["throttle"], commands["brake"] = wished.T

    def send(self, commands: Array) -> None:
        own = commands.reshape(self.races, -1)
        kinds = own["kind"][:, 0]
        self._commands[:] = own[:, :1]
        for name, value in {"late_share": 0, "gear": np.nan, "from_start": np.nan}.items():
            self._commands[name] = value
        if (driving := kinds == Kind.DRIVE).any():
            self._drive_rivals(driving)
        self._commands["kind"] = kinds[:, None]
        self._commands[:, self._own] = own
        for race in np.flatnonzero(kinds == Kind.PLACE):
            self._starts.gather_field(self._commands[race], self._own[0])
        for rival in self._rivals.values():
            rival.restart(np.isin(kinds, STARTING_KINDS))
        self.batch.send(self._commands.reshape(-1))

    def receive(self) -> Reply:
        self._latest = self.batch.receive()
        poses = np.stack([getattr(self._latest.telemetry, name) for name in POSE_COLUMNS], 1)
        others = poses.reshape(*self._commands.shape, -1)[:, self._others]
        return self._rows(self._latest, self._own)._replace(others=others.reshape(-1, *others.shape[2:]))

    def pictures(self) -> list[Array]:
        return []

    def close(self) -> None:
        self.batch.close()
