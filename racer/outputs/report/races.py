"""The race that a report analyses, as its record tells it."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from racer.navigation.mapper import CELL, Mapper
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


@dataclass(frozen=True)
class RaceData:
    record: Record
    name: str  # by which the page knows the followed car
    title: str  # of the track
    track: TrackMap
    states: Telemetry  # the followed car's, with a row per tick from the green light
    controls: Array

    @property
    def result(self) -> CarRecord:
        return self.record.followed

    @property
    def names(self) -> list[str]:
        """By seat."""
        return [self.name if car is self.result else car.name for car in self.record.cars]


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
    ticks = record.racing_ticks(record.followed_seat)
    states, controls = Telemetry(record.followed.states[ticks].astype(float)), record.followed.controls[ticks]
    if len(controls) < 2:
        raise RacerError(f"The race of {name} ended before the green light, so there is nothing to report.")
    track, title = _map_for(record, states, name)
    title += f" (TORCS {record.torcs})" if record.torcs else ""
    return RaceData(record, name, title, track, states, controls)
