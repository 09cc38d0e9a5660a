"""Has a teacher drive, and keeps every tick as the student's sensors would have seen it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from racer.racing.entrants import DriverLike, Entrant, opponent_of
from racer.racing.other_pilots import PilotWrapper
from racer.racing.runner import LocalRunner, RaceSettings
from racer.records.recording import Recorder, Recording
from sim_bridge.arrays import Array
from sim_bridge.envs.vector import TorcsVectorEnv
from sim_bridge.errors import RacerError, require
from sim_bridge.notices import warn_once
from sim_bridge.pilots.pilot import Pilot
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import STEER, Telemetry
from sim_bridge.task.car_spec import CarSpec
from sim_bridge.torcs.race import ScrCar
from sim_bridge.torcs.survey import survey

PUSH_SPREAD = 0.03  # of the steer control
PUSH_MEMORY = 0.3  # seconds


@dataclass(frozen=True)
class Demonstration:
    """One race, from the green light to the flag."""

    track_name: str  # or its folder
    track: TrackMap
    car: CarSpec
    tank: float  # litres
    states: Telemetry  # a row per tick; for a student with a camera, extra["img"] has one too
    controls: Array  # those that the teacher chose


class PushedPilot(PilotWrapper):
    """Disturbs the steering, so that the teacher also shows the way back to its line (DART, Laskey et al. 2017)."""

    def __init__(self, pilot: Pilot, random: np.random.Generator) -> None:
        super().__init__(pilot)
        self.chosen = Recorder()
        self._random, self._push = random, 0.0

    def __call__(self, state: Telemetry) -> Array:
        controls = self.pilot(state).copy()
        self.chosen(state, controls)
        kept = math.exp(-float(state.tick) / PUSH_MEMORY)
        self._push = kept * self._push + PUSH_SPREAD * math.sqrt(1 - kept**2) * self._random.standard_normal()
        controls[STEER] += self._push
        return controls


def _sensed_for(student: TorcsVectorEnv, recording: Recording, angles_are_known: bool) -> Telemetry:
    """The recorded states or, if they lack what the student reads, those of the same race driven again."""
    needs, angles = student.cockpit.needs, student.interface.angles
    ranges_fit = "ranges" not in needs or (angles_are_known and tuple(recording.angles) == angles)
    if ranges_fit and "camera" not in needs:
        return Telemetry(recording.states)
    recorder, pictures = Recorder(), []

    def keep_picture(state: Telemetry, controls: Array) -> None:
        if "img" in state.extra:
            pictures.append(state.extra["img"])

    recording.replay([recorder, keep_picture], angles=angles, camera="camera" in needs)
    return Telemetry(recorder.states, {"img": np.array(pictures)} if pictures else {})


def _demonstration(recording: Recording, states: Telemetry, controls: Array) -> Demonstration:
    race = recording.rebuilt_race()
    found = survey(race.track, ScrCar(race.grid[recording.followed].car))
    after_countdown = ~states.counting_down
    before_flag = states.laps[after_countdown] < race.laps
    ticks = np.flatnonzero(after_countdown)[before_flag]
    if not len(ticks):
        raise RacerError("The teacher's race ended before the green light, so there is nothing to learn from.")
    extra = {name: values[before_flag] for name, values in states.extra.items()}  # which begin at the green light
    racing = Telemetry(states.data[ticks].astype(float), extra)
    return Demonstration(race.track.reference, found.map, found.car, found.fuel, racing, controls[ticks])


class Teacher:
    """The tracks and the car are those of a student that is given none."""

    name: str
    tracks: tuple[str, ...]
    car: str

    def demonstrate(self, student: TorcsVectorEnv, laps: int, random: np.random.Generator) -> Iterator[Demonstration]:
        raise NotImplementedError


class RecordedTeacher(Teacher):
    def __init__(self, recording: Recording, name: str) -> None:
        self._recording = recording
        race = recording.rebuilt_race()
        self.name, self.tracks, self.car = name, (race.track.reference,), race.grid[recording.followed].car

    def demonstrate(self, student: TorcsVectorEnv, laps: int, random: np.random.Generator) -> Iterator[Demonstration]:
        recording = self._recording
        # `racer serve` records without knowing the angles that its client chose.
        states = _sensed_for(student, recording, angles_are_known=recording.remote)
        yield _demonstration(recording, states, recording.controls[str(recording.followed)])


class RacingTeacher(Teacher):
    """It races on each of the student's tracks."""

    def __init__(self, entrant: Entrant) -> None:
        self._entrant = entrant
        self.name, self.tracks = entrant.name, entrant.tracks
        self.car = entrant.car().car

    def demonstrate(self, student: TorcsVectorEnv, laps: int, random: np.random.Generator) -> Iterator[Demonstration]:
        for track in student.simulation.track:
            runner = LocalRunner([self._entrant], track, RaceSettings(laps, student.simulation.car))
            # A robot drives inside TORCS, and feels no push.
            runner.pilots[0] = pushed = PushedPilot(runner.pilots[0], random)
            results = runner.run(record=True)
            if results.interrupted:
                raise KeyboardInterrupt
            if results.followed.best_lap is None:
                warn_once(f"{self.name} drove no valid lap of {runner.track_name}, and its clone will do no better.")
            assert results.recording
            states = _sensed_for(student, results.recording, angles_are_known=True)
            yield _demonstration(results.recording, states, pushed.chosen.controls)


def teacher_of(given: DriverLike) -> Teacher:
    """A recording's file, or whatever may be an opponent."""
    entrant = opponent_of(given)
    return RecordedTeacher(entrant.recording, entrant.name) if entrant.recording else RacingTeacher(entrant)


def teachers_of(given: DriverLike | Sequence[DriverLike]) -> list[Teacher]:
    several: Any = given if isinstance(given, list | tuple) else [given]
    require(len(several) > 0, "The list of teachers", several, "one or more")
    return [teacher_of(teacher) for teacher in several]


def demonstrations_by(
    teachers: Sequence[Teacher], student: TorcsVectorEnv, laps: int, random: np.random.Generator
) -> list[Demonstration]:
    return [race for teacher in teachers for race in teacher.demonstrate(student, laps, random)]
