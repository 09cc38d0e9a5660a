"""A recorded race, driven again from its controls: to check it, to show it, or to sense it in another way."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from racer.racing.other_pilots import ReplayPilot
from racer.racing.runner import Display, EngineRunner
from racer.racing.ticks import Observer, StopRace
from racer.records.record import Record
from racer.storage import unpacking
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError
from sim_bridge.pilots.pilot import Pilot, RobotPilot
from sim_bridge.scr.camera import CarCamera
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.torcs.catalog import Robot, find_car, find_robot, find_track
from sim_bridge.torcs.install import STOCK
from sim_bridge.torcs.race import Race, ScrCar
from sim_bridge.torcs.server import Server

COMPARED = ("from_start", "track_pos", "speed_x", "speed_y", "angle")  # on every tick


def race_of(record: Record) -> Race:
    torcs, settings = record.torcs or STOCK, {name: own for name, own in record.race.items() if name != "torcs"}
    with unpacking(Path("The file"), "recording"):
        grid = [
            find_robot(car["robot"], "", torcs=torcs)
            if "robot" in car
            else ScrCar(**car | {"car": find_car(car["car"], torcs)})
            for car in record.race["grid"]
        ]
        return replace(Race(**settings), track=find_track(record.race["track"], torcs), grid=tuple(grid))


class ReplayCheck:
    """An observer of the followed car. It ends the race where the recording ends, or where the two differ."""

    def __init__(self, record: Record) -> None:
        self._states, self._remote, self.ticks = record.followed.states, record.remote, 0

    def __call__(self, state: Telemetry, controls: Array) -> None:
        if self.ticks == len(self._states):
            raise StopRace
        recorded, again = Telemetry(self._states[self.ticks]), Telemetry(state.data.astype(np.float32))
        if not all(getattr(recorded, name) == getattr(again, name) for name in COMPARED):
            cause = "The track, car or TORCS has changed."
            if self._remote:
                cause = "The server had another version, grid, rules or tick, or missed a reply."
            place = f"at tick {self.ticks}, {float(recorded.raced):.0f} m into the race"
            raise RacerError(f"The replay leaves the recording {place}. {cause} `racer report` still reads it.")
        self.ticks += 1


class ReplayRunner(EngineRunner):
    def __init__(self, record: Record, angles: tuple[float, ...] = (), camera: CarCamera | None = None) -> None:
        """The followed car may get other range finders than were recorded, and a camera."""
        self.record, self.race, self.check = record, race_of(record), ReplayCheck(record)
        self.names, self.followed_seat = record.names, record.followed_seat
        self._angles, self._camera = angles, camera

    def _make_pilots(self) -> list[Pilot]:
        pilots: list[Pilot] = []
        for entry, car in zip(self.race.grid, self.record.cars, strict=True):
            pilots.append(pilot := RobotPilot() if isinstance(entry, Robot) else ReplayPilot(car.controls))
            pilot.angles = car.angles or pilot.angles
        own = pilots[self.followed_seat]
        own.angles, own.camera = self._angles or own.angles, self._camera
        return pilots

    def _take_record(self, server: Server) -> Record:
        """A record that is whole stands as it is. To any other, the race engine adds all but the recoveries."""
        if self.record.judged and not self._angles:
            return self.record
        again = super()._take_record(server)
        recoveries = [own for own in self.record.events if own.kind == "recovery" and own.time <= again.clock[-1]]
        events = tuple(sorted([*again.events, *recoveries], key=lambda event: event.time))
        return replace(
            again, events=events, missed_replies=self.record.missed_replies, has_recoveries=self.record.has_recoveries
        )

    def _drive(self, observers: Sequence[Observer], display: Display) -> Record:
        return super()._drive([self.check, *observers], display)


def completed(record: Record) -> Record:
    """A recording of version 1 holds no results. One of the local engine gains them by being driven again."""
    if not (record.judged or record.remote):
        with suppress(RacerError):
            return ReplayRunner(record).run()
    return record
