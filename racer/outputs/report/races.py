"""The race that a report analyses, as its record tells it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from racer.navigation.mapper import CELL, Mapper
from racer.navigation.sketches import SKETCH_NAME
from racer.records.record import CarRecord, Record
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.torcs.catalog import find_track
from sim_bridge.torcs.install import STOCK
from sim_bridge.torcs.race import ScrCar
from sim_bridge.torcs.survey import survey

SAME_LENGTH = 1.0  # metres
OPPONENT_RANGE = 150.0  # metres; the sensors read about 200 where there is no car, with or without noise


@dataclass(frozen=True)
class RaceData:
    record: Record
    title: str  # of the track
    track: TrackMap

    @property
    def result(self) -> CarRecord:
        return self.record.followed

    @property
    def name(self) -> str:
        return self.result.name

    @cached_property
    def states(self) -> Telemetry:
        """The followed car's, with a row per tick from the green light."""
        return _racing_states(self.record)

    @property
    def controls(self) -> Array:
        return self.result.controls[self.record.racing_ticks(self.record.followed_seat)]

    def of_seat(self, seat: int) -> "RaceData":
        """The same race, for another of its cars."""
        return replace(self, record=replace(self.record, followed_seat=seat))

    @property
    def rivals(self) -> list[int]:
        """The other seats whose telemetry is known, from the best placed."""
        record = self.record
        return [seat for seat in record.result_order if seat != record.followed_seat and has_raced(record, seat)]

    def best_rival(self) -> "RaceData | None":
        return self.of_seat(self.rivals[0]) if self.rivals else None

    def is_part_of(self, race: "RaceData") -> bool:
        return self.record.cars is race.record.cars

    def setting_beside(self, race: "RaceData") -> str:
        """Where its laps come from, for a page about that race. Another's server tells only of cars that are near."""
        if len(self.record.cars) == 1 and not (self.states.opponents < OPPONENT_RANGE).any():
            return "driven alone"
        return "in this race" if self.is_part_of(race) else "in another race"


def has_raced(record: Record, seat: int) -> bool:
    ticks = record.racing_ticks(seat)
    return ticks.stop - ticks.start >= 2


def _racing_states(record: Record) -> Telemetry:
    return Telemetry(record.followed.states[record.racing_ticks(record.followed_seat)].astype(float))


def _own_map(record: Record, states: Telemetry, line_at: float, length: float) -> TrackMap:
    mapper = Mapper(record.followed.angles)
    for row in states.data[states.raced < length + CELL][::2]:
        mapper.update(Telemetry(row))
    return mapper.whole_lap(line_at, length)


def _map_for(record: Record, states: Telemetry, name: str) -> tuple[TrackMap, str]:
    """With its title. Another's server tells no track, so the one that the user named must fit the lap's length."""
    if record.track_map:
        return record.track_map, record.track_title
    steps = np.diff(states.raced) - np.diff(states.from_start)
    crossing = int(steps.argmax())
    length, line_at = float(steps[crossing]), float(states.raced[crossing + 1] - states.from_start[crossing + 1])
    with suppress(RacerError):
        track = find_track(record.race["track"], record.torcs or STOCK)
        found = survey(track, ScrCar(record.followed.car)).map
        if length < SAME_LENGTH or abs(found.length - length) < SAME_LENGTH:
            return found, track.title
    if not SAME_LENGTH < length < states.raced.max():
        raise RacerError(f"{name} is less than a lap of a track that is not at hand, so it cannot be mapped.")
    return _own_map(record, states, line_at, length), "a track mapped from the range finders"


def race_data(record: Record, name: str) -> RaceData:
    """The page knows the followed car by this name, unless another car has it."""
    if not has_raced(record, record.followed_seat):
        raise RacerError(f"The race of {name} ended before the green light, so there is nothing to report.")
    track, title = _map_for(record, _racing_states(record), name)
    details = [] if track.name in (title, SKETCH_NAME) else [track.name]  # which commands show and take
    details += [f"TORCS {record.torcs}"] if record.torcs else []
    title += f" ({', '.join(details)})" if details else ""
    if name not in record.names:
        cars = tuple(replace(car, name=name) if car is record.followed else car for car in record.cars)
        record = replace(record, cars=cars)
    return RaceData(record, title, track)
