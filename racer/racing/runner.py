"""Runs one race, from the user's choices to its results. Evaluating, watching and reporting all come through here.

Only `runner_of` asks whether the race is in the local engine or on another's server.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from racer.racing.baseline import RobotLap, best_robot
from racer.racing.entrants import Entrant, grid_of
from racer.racing.other_pilots import LatePilot
from racer.racing.races import Observer, race_locally, race_remotely
from racer.records.recording import Recorder, Recording, describe
from racer.records.style import DrivingStyle
from sim_bridge.dashboard.feed import Feed
from sim_bridge.engines.connection import Connection
from sim_bridge.engines.hosts import remote_host
from sim_bridge.errors import RacerError, require
from sim_bridge.notices import warn_once
from sim_bridge.torcs.catalog import cars, find_track
from sim_bridge.torcs.preflight import preflight
from sim_bridge.torcs.race import MOST_LAPS, Race, ScrCar
from sim_bridge.torcs.server import Result, Server
from sim_bridge.torcs.survey import survey
from sim_bridge.torcs.view import CAMERA_VIEW, View

UNNAMED_TRACK = "unknown"
CAMERA_WINDOW = replace(CAMERA_VIEW, width=512, height=512, on_screen=True)


@dataclass(frozen=True)
class RaceSettings:
    laps: int
    car: str = ""  # by default each entrant's own
    followed: int = 0  # the place on the grid of the car that is shown, recorded and summarised
    connect: str = ""
    launch: str = ""
    noisy: bool = False
    late_replies: float = 0  # the share of the followed car's replies that count as missed
    seed: int = 0  # of those two
    action_noise: float = 0
    practice: bool = False

    def __post_init__(self) -> None:
        require(1 <= self.laps <= MOST_LAPS, "laps", self.laps, f"from 1 to {MOST_LAPS}")
        is_share = 0 <= self.late_replies < 1
        require(is_share, "late_replies", self.late_replies, "a share from 0 to below 1, such as 0.02")
        if self.launch and not self.connect:
            raise RacerError(
                "--launch starts your own TORCS, so it needs --connect, such as localhost:3001, to reach it."
            )


@dataclass(frozen=True)
class Display:
    """How the local engine shows a race. By default it shows nothing, and runs flat out."""

    view: View | None = None
    speed: float = 0  # times real time
    filming: Callable[[Server], AbstractContextManager[object]] = nullcontext  # surrounds the race


HEADLESS = Display()


@dataclass(frozen=True)
class RaceResults:
    by_place: list[Result]  # on the grid
    followed: Result  # the rest is about this car too
    recoveries: int
    style: DrivingStyle
    recording: Recording | None
    missed_replies: int | None = None
    ticks: int | None = None

    @property
    def interrupted(self) -> bool:
        return self.followed.outcome == "stopped"


@dataclass(frozen=True)
class Driven:
    """What a subclass hands back."""

    by_place: list[Result]
    race: dict[str, Any]  # for the recording
    replies: dict[str, int] = field(default_factory=dict)  # missed_replies and ticks, where any can be missed


class Runner:
    """Making one checks everything. Then it runs once."""

    is_remote: bool
    track_name: str
    car_names: list[str]  # by place

    def __init__(self, entrants: Sequence[Entrant], track: str, settings: RaceSettings) -> None:
        self.entrants, self.settings = entrants, settings
        self.followed = entrants[settings.followed]
        if settings.late_replies and self.followed.is_robot:
            raise RacerError("A robot runs inside TORCS and sends no replies, so none can be late. Leave that out.")
        self._prepare(track)
        if len(entrants) > 1 and self.followed.is_blind:
            warn_once(f"{self.followed.name} cannot see other cars, and will drive into them. champion can.")
        self.pilots = [
            entrant.pilot(track, settings.car, settings.action_noise if place == settings.followed else 0)
            for place, entrant in enumerate(entrants)
        ]

    @property
    def car_name(self) -> str:
        return self.car_names[self.settings.followed]

    def _prepare(self, track: str) -> None:
        raise NotImplementedError

    def _drive(self, pilot: LatePilot, observers: list[list[Observer]], display: Display) -> Driven:
        """The pilot is the followed car's. The observers are by place."""
        raise NotImplementedError

    def feed(self) -> Feed:
        """For a dashboard."""
        raise NotImplementedError

    def robot_lap(self, called_off: threading.Event) -> RobotLap | None:
        """The built-in robots' best of five laps, on this track and in this car."""
        raise NotImplementedError

    def run(self, observers: Sequence[Observer] = (), record: bool = False, display: Display = HEADLESS) -> RaceResults:
        """The observers see the followed car."""
        settings, followed = self.settings, self.settings.followed
        pilot = LatePilot(self.pilots[followed], settings.late_replies, abs(settings.seed))
        style = DrivingStyle(settings.laps)
        recorders = [Recorder() for _ in self.entrants]
        observers_by_place: list[list[Observer]] = [[recorder] if record else [] for recorder in recorders]
        observers_by_place[followed] += [*observers, style]

        with ExitStack() as stack:
            for place, own in enumerate(self.pilots):
                stack.enter_context((pilot if place == followed else own).started())
            driven = self._drive(pilot, observers_by_place, display)

        recording = None
        if record:
            places = [place for place, who in enumerate(self.entrants) if place == followed or not who.is_robot]
            controls = {str(place): recorders[place].controls for place in places}
            states = recorders[followed].states
            recording = Recording(driven.race, followed, states, controls, pilot.angles, self.is_remote)
        results = driven.by_place
        return RaceResults(results, results[followed], pilot.recoveries, style, recording, **driven.replies)


class LocalRunner(Runner):
    is_remote = False

    def _prepare(self, track: str) -> None:
        settings = self.settings
        self.race = Race(
            find_track(track),
            grid_of(self.entrants, settings.car),
            settings.laps,
            noise_seed=abs(settings.seed) if settings.noisy else None,
            practice=settings.practice,
        )
        preflight(self.race)
        self.track_name, self.car_names = self.race.track.name, [entry.car for entry in self.race.grid]

    def feed(self) -> Feed:
        track = self.race.track
        return Feed(cars()[self.car_name], track.title, survey(track, ScrCar(self.car_name)).car.rev_limit)

    def robot_lap(self, called_off: threading.Event) -> RobotLap | None:
        return best_robot(self.race.track, self.car_name, called_off=called_off)

    def _view(self, wanted: View | None) -> View | None:
        if not any(pilot.wants_picture for pilot in self.pilots):
            return wanted
        if len(self.entrants) > 1 or (wanted and wanted.frames_per_second):
            raise RacerError(
                "A camera driver needs TORCS's one view for itself, so it races alone and without --video."
            )
        return CAMERA_WINDOW if wanted else CAMERA_VIEW

    def _drive(self, pilot: LatePilot, observers: list[list[Observer]], display: Display) -> Driven:
        followed = self.settings.followed
        pilots = [pilot if place == followed else other for place, other in enumerate(self.pilots)]
        server = Server(self.race, view=self._view(display.view), speed=display.speed, watched=[followed])
        with closing(server), display.filming(server):
            results = race_locally(server, pilots, observers)
        replies = {"missed_replies": pilot.misses, "ticks": pilot.ticks} if self.settings.late_replies else {}
        return Driven(results, describe(self.race), replies)


class RemoteRunner(Runner):
    """The server does not tell its track or car, so those are the user's word for them."""

    is_remote = True

    def _prepare(self, track: str) -> None:
        if len(self.entrants) > 1 or self.followed.is_robot or self.settings.noisy:
            raise RacerError(
                "With --connect, robots, opponents and noise are set in the server's own race. Leave them out."
            )
        self.track_name, self.car_names = track or UNNAMED_TRACK, [self.settings.car or self.followed.own_car]

    def feed(self) -> Feed:
        return Feed(self.car_name, self.track_name, self.followed.car_spec.rev_limit)

    def robot_lap(self, called_off: threading.Event) -> None:
        return None

    def _drive(self, pilot: LatePilot, observers: list[list[Observer]], display: Display) -> Driven:
        settings, replies = self.settings, {}
        with closing(Connection(remote_host(settings.connect, settings.launch), pilot.angles)) as connection:
            result = race_remotely(connection, pilot, settings.laps, observers[0])
            if client := connection.client:
                replies = {"missed_replies": client.misses + pilot.misses, "ticks": client.states}
        self.track_name = pilot.recognised_track or self.track_name
        race = {
            "track": self.track_name,
            "grid": [{"car": self.car_name, "name": self.followed.name}],
            "laps": settings.laps,
        }
        return Driven([result], race, replies)


def runner_of(entrants: Sequence[Entrant], track: str, settings: RaceSettings) -> Runner:
    """The entrants are in grid order."""
    return (RemoteRunner if settings.connect else LocalRunner)(entrants, track, settings)
