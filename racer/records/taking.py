"""Takes the record of a race: from the local engine's tapes, or from what one client saw of another's server."""

from array import array
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from racer.records.events import with_events
from racer.records.record import CarRecord, Record
from sim_bridge.arrays import Array
from sim_bridge.pilots.pilot import Mishap
from sim_bridge.scr.telemetry import COLUMN_COUNT, CONTROL_NAMES, Telemetry
from sim_bridge.torcs.catalog import Robot
from sim_bridge.torcs.race import Race, ScrCar
from sim_bridge.torcs.server import Server
from sim_bridge.torcs.survey import survey


class Recorder:
    """An observer that keeps ticks in memory, so that nothing is written during the race."""

    def __init__(self) -> None:
        self._states, self._controls = array("f"), array("f")

    def __call__(self, state: Telemetry, controls: Array) -> None:
        self._states.frombytes(state.data.astype(np.float32).tobytes())
        self._controls.frombytes(controls.astype(np.float32).tobytes())

    @property
    def states(self) -> Array:
        return np.array(self._states, np.float32).reshape(-1, COLUMN_COUNT)

    @property
    def controls(self) -> Array:
        return np.array(self._controls, np.float32).reshape(-1, len(CONTROL_NAMES))


def describe(race: Race) -> dict[str, Any]:
    grid = [{"robot": f"{car.module}:{car.slot}"} if isinstance(car, Robot) else asdict(car) for car in race.grid]
    return vars(race) | {"track": race.track.reference, "torcs": race.track.torcs.reference, "grid": grid}


def clock_of(states: Array) -> Array:
    """From one car's own clock, which starts again at each lap."""
    telemetry = Telemetry(states.astype(float))
    new_lap = np.diff(telemetry.laps, prepend=0) > 0
    return telemetry.lap_time + np.cumsum(telemetry.last_lap_time * new_lap)


def record_of_server(
    server: Server, names: Sequence[str], followed_seat: int, mishaps: Mapping[int, Sequence[Mishap]] | None = None
) -> Record:
    """Once its race has ended, and before it is closed."""
    race, results = server.race, server.results()
    tapes = [server.tape(seat) for seat in range(len(race.grid))]
    cars = tuple(
        CarRecord(
            **vars(result), name=name, car=entry.car, states=tape.states, controls=tape.controls, angles=tape.angles
        )
        for result, name, entry, tape in zip(results, names, race.grid, tapes, strict=True)
    )
    clock = max((tape.clock for tape in tapes), key=len)
    track_map = survey(race.track, ScrCar(race.grid[followed_seat].car)).map
    record = Record(cars, followed_seat, clock, (), describe(race), race.track.name, race.track.title, track_map, True)
    return with_events(record, server.process.events, mishaps)


def record_of_client(
    car: CarRecord, track: str, laps: int, mishaps: Sequence[Mishap], missed_replies: int, torcs: str | None = None
) -> Record:
    race = {"track": track, "torcs": torcs, "grid": [{"car": car.car, "name": car.name}], "laps": laps}
    record = Record((car,), 0, clock_of(car.states), (), race, track, track, remote=True, missed_replies=missed_replies)
    return with_events(record, mishaps={0: mishaps})
