"""Has a teacher drive, and keeps every tick as the student's sensors would have seen it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from racer.racing.entrants import DriverLike, RecordedEntrant, entrants_of
from racer.racing.other_pilots import PilotWrapper
from racer.racing.replays import ReplayRunner, race_of
from racer.racing.runner import LocalRunner, RaceSettings
from racer.records.record import Record
from racer.records.taking import Recorder
from sim_bridge.arrays import Array
from sim_bridge.engines.simulation import Simulation
from sim_bridge.envs.vector import TorcsVectorEnv
from sim_bridge.errors import RacerError, require
from sim_bridge.field.entrants import Entrant, RobotEntrant
from sim_bridge.field.seats import DEFAULT_TRACK, line_up
from sim_bridge.notices import warn_once
from sim_bridge.pilots.pilot import Pilot
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import STEER, Telemetry
from sim_bridge.task.car_spec import CarSpec
from sim_bridge.torcs.catalog import find_car, find_robot
from sim_bridge.torcs.race import ScrCar
from sim_bridge.torcs.survey import survey

PUSH_SPREAD = 0.03  # of the steer control
PUSH_MEMORY = 0.3  # seconds


@dataclass(frozen=True)
class Demonstration:
    """One race, from the green light to the flag."""

    track_name: str  # or its folder
    torcs: str
    track: TrackMap
    car: CarSpec
    tank: float  # litres
    states: Telemetry  # a row per tick; for a student with a camera, extra["picture"] has one too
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


class _LookingPilot(PilotWrapper):
    """Keeps the picture of every tick from the green light on, if the car has a camera."""

    def __init__(self, pilot: Pilot) -> None:
        super().__init__(pilot)
        self.pictures: list[Array] = []

    def __call__(self, state: Telemetry) -> Array:
        if self.camera and not state.counting_down:
            self.pictures.append(np.array(state.extra["picture"]))
        return self.pilot(state)


def _sensed_for(student: TorcsVectorEnv, record: Record) -> Telemetry:
    """The recorded states or, if they lack what the student reads, those of the same race driven again."""
    needs, angles = student.cockpit.needs, student.interface.angles
    angles_are_known = record.judged or record.remote  # a recording of version 1 from `racer serve` guessed them
    ranges_fit = "ranges" not in needs or (angles_are_known and np.allclose(record.followed.angles or 0, angles))
    if ranges_fit and "camera" not in needs:
        return Telemetry(record.followed.states)
    runner = ReplayRunner(record, angles, student.cockpit.camera)
    runner.pilots[runner.followed_seat] = looking = _LookingPilot(runner.pilots[runner.followed_seat])
    states = runner.run().followed.states
    return Telemetry(states, {"picture": np.array(looking.pictures)} if looking.pictures else {})


def _demonstration(record: Record, states: Telemetry, controls: Array) -> Demonstration:
    race, racing = race_of(record), record.racing_ticks(record.followed_seat)
    found = survey(race.track, ScrCar(record.followed.car))
    ticks = np.flatnonzero(states.laps[racing] < race.laps)  # counted from the green light, as the pictures are
    if not len(ticks):
        raise RacerError("The teacher's race ended before the green light, so there is nothing to learn from.")
    extra = {name: values[ticks] for name, values in states.extra.items()}
    shown = Telemetry(states.data[racing][ticks].astype(float), extra)
    names = (race.track.reference, race.track.torcs.reference)
    return Demonstration(*names, found.map, found.car, found.fuel, shown, controls[racing][ticks])


class Teacher:
    """The tracks, the TORCS and the car are those of a student that is given none."""

    name: str
    tracks: tuple[str, ...]
    torcs: tuple[str, ...]
    car: str

    def demonstrate(self, student: TorcsVectorEnv, laps: int, random: np.random.Generator) -> Iterator[Demonstration]:
        raise NotImplementedError


class RecordedTeacher(Teacher):
    def __init__(self, record: Record, name: str) -> None:
        self._record, race = record, race_of(record)
        self.name, self.tracks, self.car = name, (race.track.reference,), race.grid[record.followed_seat].car
        self.torcs = (race.track.torcs.reference,)

    def demonstrate(self, student: TorcsVectorEnv, laps: int, random: np.random.Generator) -> Iterator[Demonstration]:
        yield _demonstration(self._record, _sensed_for(student, self._record), self._record.followed.controls)


class RacingTeacher(Teacher):
    """It races on each of the student's tracks and TORCS, in the student's car."""

    def __init__(self, entrant: Entrant) -> None:
        self._entrant = entrant
        self.name, self.tracks = entrant.name, entrant.tracks or (DEFAULT_TRACK,)
        self.torcs, self.car = (
            entrant.torcs,
            entrant.own_car.car if entrant.own_car else line_up([entrant]).seats[0].car,
        )

    def _settings(self, student: Simulation, torcs: str, laps: int) -> RaceSettings:
        if not isinstance(self._entrant, RobotEntrant):
            return RaceSettings(laps, student.car, student.setup, student.fuel, torcs=(torcs,))
        if find_robot(self._entrant.robot, car := find_car(student.car, torcs), torcs=torcs).car != car:
            raise RacerError(
                f"{self.name} has no {car}, so it cannot teach that car. `racer list robots` shows theirs."
            )
        return RaceSettings(laps, car, torcs=(torcs,))  # it chooses its own set-up and fuel

    def demonstrate(self, student: TorcsVectorEnv, laps: int, random: np.random.Generator) -> Iterator[Demonstration]:
        for track, torcs in product(student.simulation.track, student.simulation.torcs):
            runner = LocalRunner([self._entrant], track, self._settings(student.simulation, torcs, laps))
            # A robot drives inside TORCS, and feels no push.
            runner.pilots[0] = pushed = PushedPilot(runner.pilots[0], random)
            record = runner.run()
            if record.interrupted:
                raise KeyboardInterrupt
            if record.followed.best_lap is None:
                warn_once(f"{self.name} drove no valid lap of {record.track_name}, and its clone will do no better.")
            yield _demonstration(record, _sensed_for(student, record), pushed.chosen.controls)


def teachers_of(given: DriverLike | Sequence[DriverLike]) -> list[Teacher]:
    """Each is a recording's file, or whatever may be an opponent."""
    entrants = entrants_of(given)
    require(len(entrants) > 0, "The list of teachers", given, "one or more")
    return [
        RecordedTeacher(own.record, own.name) if isinstance(own, RecordedEntrant) else RacingTeacher(own)
        for own in entrants
    ]


def usual_tracks(teachers: Sequence[Teacher]) -> tuple[str, ...]:
    """For a student that is given none: the first teacher's, and those of all the recordings."""
    recorded = [teacher.tracks[0] for teacher in teachers if isinstance(teacher, RecordedTeacher)]
    return tuple(dict.fromkeys([*teachers[0].tracks, *recorded]))


def _check_recordings(teachers: Sequence[Teacher], student: Simulation) -> None:
    """A recording teaches only its own track and car."""
    recordings = [teacher for teacher in teachers if isinstance(teacher, RecordedTeacher)]
    for own in recordings:
        if own.tracks[0] not in student.track or own.car != student.car:
            raise RacerError(
                f"{own.name} is a race on {own.tracks[0]} in {own.car}, so it cannot teach {', '.join(student.track)} "
                f"in {student.car}. Leave out the track and the car, or record a race with those."
            )
    untaught = set(student.track).difference(own.tracks[0] for own in recordings)
    if untaught and len(recordings) == len(teachers):
        raise RacerError(f"No recording is of {', '.join(sorted(untaught))}. Leave that out, or record a race there.")


def demonstrations_by(
    teachers: Sequence[Teacher], student: TorcsVectorEnv, laps: int, random: np.random.Generator
) -> list[Demonstration]:
    _check_recordings(teachers, student.simulation.resolved())
    return [race for teacher in teachers for race in teacher.demonstrate(student, laps, random)]
