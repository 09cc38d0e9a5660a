"""The race that a report analyses: driven now, replayed, or known from its telemetry alone."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from racer.navigation.mapper import CELL, Mapper
from racer.racing.entrants import Entrant
from racer.racing.replays import ReplayRunner
from racer.racing.runner import LocalRunner
from racer.records.recording import Recording
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.torcs.catalog import find_track
from sim_bridge.torcs.race import ScrCar
from sim_bridge.torcs.server import Lap, Result
from sim_bridge.torcs.survey import survey

USUAL_TRACK_LIMIT = 1.5  # the |trackPos| that counts as off the road for a driver that has none of its own
SAME_LENGTH = 1.0  # metres


@dataclass(frozen=True)
class RaceData:
    name: str
    title: str  # of the track
    car: str
    track: TrackMap
    states: Telemetry  # a row per tick, from the green light
    controls: Array
    names: list[str]  # this and the next are by place on the grid
    results: list[Result]
    followed: int
    track_limit: float = USUAL_TRACK_LIMIT
    caveat: str = ""  # why the race engine could not judge it

    @property
    def result(self) -> Result:
        return self.results[self.followed]


def _racing_ticks(recording: Recording, name: str) -> tuple[Telemetry, Array]:
    racing = ~Telemetry(recording.states).counting_down
    if racing.sum() < 2:
        raise RacerError(f"The race of {name} ended before the green light, so there is nothing to report.")
    return Telemetry(recording.states[racing].astype(float)), recording.controls[str(recording.followed)][racing]


def driven(runner: LocalRunner, name: str) -> RaceData:
    results, race, driver = runner.run(record=True), runner.race, runner.followed.driver
    assert results.recording
    if results.interrupted and not isinstance(runner, ReplayRunner):
        raise KeyboardInterrupt
    followed, track = runner.settings.followed, survey(race.track, ScrCar(runner.car_name)).map
    names = [name if place == followed else entrant.name for place, entrant in enumerate(runner.entrants)]
    ticks = _racing_ticks(results.recording, name)
    data = RaceData(name, race.track.title, runner.car_name, track, *ticks, names, results.by_place, followed)
    return replace(data, track_limit=driver.track_limit) if driver else data


def _own_map(recording: Recording, states: Telemetry, line_at: float, length: float) -> TrackMap:
    mapper = Mapper(recording.angles)
    for row in states.data[states.raced < length + CELL][::2]:
        mapper.update(Telemetry(row))
    return mapper.whole_lap(line_at, length)


def _map_for(recording: Recording, states: Telemetry, name: str) -> tuple[TrackMap, str]:
    """With its title: that of the track which the recording names, if the lap's length bears it out."""
    steps = np.diff(states.raced) - np.diff(states.from_start)
    crossing = int(steps.argmax())
    length, line_at = float(steps[crossing]), float(states.raced[crossing + 1] - states.from_start[crossing + 1])
    with suppress(RacerError):
        track = find_track(recording.track)
        found = survey(track, ScrCar(recording.car)).map
        if length < SAME_LENGTH or abs(found.length - length) < SAME_LENGTH:
            return found, track.title
    if not SAME_LENGTH < length < states.raced.max():
        raise RacerError(f"{name} is less than a lap of a track that is not at hand, so it cannot be mapped.")
    return _own_map(recording, states, line_at, length), "a track mapped from the range finders"


def _from_telemetry(recording: Recording, name: str, caveat: str) -> RaceData:
    states, controls = _racing_ticks(recording, name)
    times = states.last_lap_time[1:][np.diff(states.laps) > 0]
    laps = tuple(Lap(round(float(time), 3), None) for time in times)
    position, top_speed = int(np.nan_to_num(states.position[-1])), float(states.speed_x.max())
    result = Result(laps, "recorded", int(states.damage[-1]), top_speed, position)
    track, title = _map_for(recording, states, name)
    return RaceData(name, title, recording.car, track, states, controls, [name], [result], 0, caveat=caveat)


def recorded(entrant: Entrant, name: str) -> RaceData:
    assert entrant.recording
    try:
        return driven(ReplayRunner(entrant.recording, name), name)
    except RacerError as error:
        return _from_telemetry(entrant.recording, name, str(error).partition(" `racer")[0])
