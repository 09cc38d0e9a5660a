"""Runs one race, from the user's choices to its record. Evaluating, watching and reporting all come through here.

Only `runner_of` asks whether the race is in the local engine or on another's server.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property

from racer.drivers.entrant import DriverEntrant
from racer.racing.baseline import RobotLap, best_robot
from racer.racing.other_pilots import LatePilot
from racer.racing.remote import race_remotely
from racer.racing.ticks import Observer, race_locally
from racer.records.record import CarRecord, Record
from racer.records.taking import Recorder, record_of_client, record_of_server
from sim_bridge.dashboard.feed import Feed
from sim_bridge.engines.connection import Connection
from sim_bridge.engines.hosts import remote_host
from sim_bridge.errors import RacerError, require
from sim_bridge.field.entrants import Entrant, PersonEntrant
from sim_bridge.field.seats import DEFAULT_CAR, Garage, line_up
from sim_bridge.notices import warn_once
from sim_bridge.pilots.pilot import Pilot
from sim_bridge.task.car_spec import CarSpec
from sim_bridge.torcs.catalog import cars, find_track
from sim_bridge.torcs.install import torcs_reference
from sim_bridge.torcs.preflight import preflight
from sim_bridge.torcs.race import MOST_LAPS, Race, ScrCar
from sim_bridge.torcs.server import Server
from sim_bridge.torcs.survey import survey
from sim_bridge.torcs.view import View, with_cameras

UNNAMED_TRACK = "unknown"
Finish = Callable[[Record], None]


@dataclass(frozen=True)
class RaceSettings:
    laps: int
    car: str = ""  # this and the next two are as in Garage
    setup: str = ""
    fuel: float = 0.0
    grid: int = 1  # where the followed car starts
    connect: str = ""
    launch: str = ""
    noisy: bool = False
    late_replies: float = 0  # the share of the followed car's replies that count as missed
    seed: int = 0  # of those two
    action_noise: float = 0
    # By default the followed driver's own. A series races on each, and one race on the first.
    torcs: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require(1 <= self.laps <= MOST_LAPS, "laps", self.laps, f"from 1 to {MOST_LAPS}")
        is_share = 0 <= self.late_replies < 1
        require(is_share, "late_replies", self.late_replies, "a share from 0 to below 1, such as 0.02")
        if self.launch and not self.connect:
            raise RacerError(
                "--launch starts your own TORCS, so it needs --connect, such as localhost:3001, to reach it."
            )

    def torcs_for(self, entrant: Entrant) -> tuple[str, ...]:
        try:
            return tuple(dict.fromkeys(map(torcs_reference, self.torcs or entrant.torcs[:1])))
        except RacerError as error:
            if self.torcs:
                raise
            raise RacerError(
                f"{entrant.name} was trained for a TORCS that is not here, so give --torcs. {error}"
            ) from None


@dataclass(frozen=True)
class Display:
    """How the local engine shows a race. By default it shows nothing, and runs flat out."""

    view: View | None = None
    speed: float = 0  # times real time
    # It surrounds the race, and gives a function that is handed the record.
    filming: Callable[[Server], AbstractContextManager[Finish | None]] = lambda server: nullcontext()


HEADLESS = Display()


class Runner:
    """Making one checks the race, and is cheap. Its pilots are made only when it runs, which it does once."""

    names: list[str]  # by seat
    followed_seat = 0
    is_portable = False  # it may run in another process, beside others

    @cached_property
    def pilots(self) -> list[Pilot]:
        """By seat."""
        return self._make_pilots()

    def _make_pilots(self) -> list[Pilot]:
        raise NotImplementedError

    def _drive(self, observers: Sequence[Observer], display: Display) -> Record:
        raise NotImplementedError

    def feed(self) -> Feed:
        """For a dashboard."""
        raise NotImplementedError

    def robot_lap(self, called_off: threading.Event) -> RobotLap | None:
        """The built-in robots' best of five laps, on this track and in this car."""
        return None

    def run(self, observers: Sequence[Observer] = (), display: Display = HEADLESS) -> Record:
        """The observers see the followed car."""
        with ExitStack() as stack:
            for pilot in self.pilots:
                stack.enter_context(pilot.started())
            stack.callback(delattr, self, "pilots")  # a series keeps its runners
            return self._drive(observers, display)


def _as_followed(entrant: Entrant, settings: RaceSettings) -> Entrant:
    if settings.late_replies and entrant.is_robot:
        raise RacerError("A robot runs inside TORCS and sends no replies, so none can be late. Leave that out.")
    return entrant.with_noise(settings.action_noise) if isinstance(entrant, DriverEntrant) else entrant


def _replying_late(pilot: Pilot, settings: RaceSettings) -> Pilot:
    return LatePilot(pilot, settings.late_replies, abs(settings.seed)) if settings.late_replies else pilot


class EngineRunner(Runner):
    """In the local engine."""

    race: Race

    @property
    def car(self) -> str:
        return self.race.grid[self.followed_seat].car

    def feed(self) -> Feed:
        track = self.race.track
        return Feed(cars(track.torcs)[self.car], track.title, survey(track, ScrCar(self.car)).car.rev_limit)

    def robot_lap(self, called_off: threading.Event) -> RobotLap | None:
        return best_robot(self.race.track, self.car, called_off=called_off)

    def _take_record(self, server: Server) -> Record:
        mishaps = {seat: pilot.mishaps for seat, pilot in enumerate(self.pilots)}
        record = record_of_server(server, self.names, self.followed_seat, mishaps)
        own = self.pilots[self.followed_seat]
        return replace(record, missed_replies=own.misses) if isinstance(own, LatePilot) else record

    def _drive(self, observers: Sequence[Observer], display: Display) -> Record:
        cameras = {seat: pilot.camera for seat, pilot in enumerate(self.pilots)}
        view, followed = with_cameras(display.view, cameras), self.followed_seat
        server = Server(self.race, view=view, speed=display.speed, watched=[followed], record=True)
        with closing(server), display.filming(server) as finish:
            race_locally(server, self.pilots, {followed: observers})
            record = self._take_record(server)
            if finish:
                finish(record)
        return record


class LocalRunner(EngineRunner):
    def __init__(self, entrants: Sequence[Entrant], track: str, settings: RaceSettings) -> None:
        """The followed entrant comes first, and then its opponents in grid order."""
        followed, *opponents = entrants
        self.settings = settings
        garage = Garage(settings.car, str(settings.setup), settings.fuel, settings.torcs_for(followed)[0])
        self.field = line_up([_as_followed(followed, settings)], opponents, settings.grid, garage)
        self.names, self.followed_seat = self.field.names, self.field.followed[0]
        self.is_portable = all(entrant.is_portable for entrant in entrants)
        noise_seed = abs(settings.seed) if settings.noisy else None
        lap_limit = not isinstance(followed, PersonEntrant)  # as in TORCS, a person may take any time
        self.race = Race(
            find_track(track, garage.torcs), self.field.grid, settings.laps, lap_limit=lap_limit, noise_seed=noise_seed
        )
        preflight(self.race)
        if opponents and followed.is_blind:
            warn_once(f"{followed.name} cannot see other cars, and will drive into them. champion can.")

    def _make_pilots(self) -> list[Pilot]:
        pilots = [seat.pilot(self.race.track) for seat in self.field.seats]
        pilots[self.followed_seat] = _replying_late(pilots[self.followed_seat], self.settings)
        return pilots


class RemoteRunner(Runner):
    """The server does not tell its track, car or version, so those are the user's word for them."""

    def __init__(self, entrants: Sequence[Entrant], track: str, settings: RaceSettings) -> None:
        followed, *opponents = entrants
        if opponents or followed.is_robot or settings.noisy or settings.setup or settings.fuel or settings.grid != 1:
            raise RacerError(
                "With --connect, robots, opponents, the grid, noise, fuel and the set-up are set in the server's own "
                "race. Leave them out."
            )
        if len(settings.torcs) > 1:
            raise RacerError("With --connect, --torcs says which TORCS the server is. Name one.")
        self._torcs = torcs_reference(settings.torcs[0]) if settings.torcs else None
        followed = followed.made_for(self._torcs) if self._torcs else followed
        self._entrant, self._track, self.settings = _as_followed(followed, settings), track, settings
        self._car = settings.car or (followed.own_car.car if followed.own_car else DEFAULT_CAR)
        self.names = [followed.name]

    def _make_pilots(self) -> list[Pilot]:
        return [_replying_late(self._entrant.remote_pilot(self._track, self.settings.car), self.settings)]

    def feed(self) -> Feed:
        spec = self._entrant.driver.car_spec if isinstance(self._entrant, DriverEntrant) else CarSpec()
        return Feed(self._car, self._track or UNNAMED_TRACK, spec.rev_limit)

    def _drive(self, observers: Sequence[Observer], display: Display) -> Record:
        settings, (pilot,), recorder = self.settings, self.pilots, Recorder()
        with closing(Connection(remote_host(settings.connect, settings.launch), pilot.angles)) as connection:
            result = race_remotely(connection, pilot, settings.laps, [recorder, *observers])
            misses = connection.client.misses if connection.client else 0
        misses += pilot.misses if isinstance(pilot, LatePilot) else 0
        car = CarRecord(
            **vars(result),
            states=recorder.states,
            controls=recorder.controls,
            name=self.names[0],
            car=self._car,
            angles=pilot.angles,
        )
        track = pilot.recognised_track or self._track or UNNAMED_TRACK
        return record_of_client(car, track, settings.laps, pilot.mishaps, misses, self._torcs)


def runner_of(entrants: Sequence[Entrant], track: str, settings: RaceSettings) -> Runner:
    """The followed entrant comes first, and then its opponents in grid order."""
    return (RemoteRunner if settings.connect else LocalRunner)(entrants, track, settings)
