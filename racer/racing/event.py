"""One race, from the user's choices to its result. Evaluating, watching and reporting all come through here."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass, field, replace

from racer.racing.entrants import DEFAULT_CAR, Entrant, seat
from racer.racing.late_replies import LatePilot
from racer.racing.pilot import LearnedPilot, Pilot
from racer.racing.races import Observer, race_locally, race_remotely
from racer.racing.recording import Recording, Tape, TapedPilot, describe
from racer.racing.style import DrivingStyle
from sim_bridge.dashboard.feed import Feed
from sim_bridge.engines.garage import CAMERA_VIEW
from sim_bridge.engines.udp import Link
from sim_bridge.errors import RacerError, require
from sim_bridge.task.car import CarSpec
from sim_bridge.task.interface import NARROW_ANGLES
from sim_bridge.task.server_check import ServerCheck
from sim_bridge.torcs.catalog import cars, find_track
from sim_bridge.torcs.preflight import preflight
from sim_bridge.torcs.race import MOST_LAPS, Race, ScrCar
from sim_bridge.torcs.server import Result, Server
from sim_bridge.torcs.survey import survey
from sim_bridge.torcs.view import View


@dataclass(frozen=True)
class Outcome:
    results: list[Result]  # in grid order
    result: Result  # the followed car's
    recoveries: int
    recording: Recording | None
    style: DrivingStyle
    missed_replies: int | None = None
    ticks: int | None = None

    @property
    def interrupted(self) -> bool:
        return self.result.outcome == "stopped"


@dataclass
class Event:
    entrants: list[Entrant]  # in grid order
    track: str
    laps: int
    car: str = ""
    followed: int = 0
    connect: str = ""
    launch: str = ""
    noise_seed: int | None = None
    action_noise: float = 0
    practice: bool = False
    late_replies: float = 0  # the share of the followed car's replies that count as missed
    late_seed: int = 0
    pilots: dict[int, Pilot] = field(init=False)

    def __post_init__(self) -> None:
        require(1 <= self.laps <= MOST_LAPS, "laps", self.laps, f"from 1 to {MOST_LAPS}")
        require(
            0 <= self.late_replies < 1, "late_replies", self.late_replies, "a share from 0 to below 1, such as 0.02"
        )
        if self.late_replies and self.entrants[self.followed].is_robot:
            raise RacerError("A robot runs inside TORCS and sends no replies, so none can be late. Leave that out.")
        if self.launch and not self.connect:
            raise RacerError(
                "--launch starts your own TORCS, so it needs --connect, such as localhost:3001, to reach it."
            )
        if self.connect:
            if len(self.entrants) > 1 or self.entrants[0].is_robot or self.noise_seed is not None:
                raise RacerError(
                    "With --connect, robots, opponents and noise are set in the server's own race. Leave them out."
                )
        else:
            track = find_track(self.track)
            self.race = Race(
                track,
                seat(self.entrants, self.car),
                self.laps,
                noise_seed=self.noise_seed,
                practice=self.practice,
            )
            preflight(self.race)
        self.pilots = {
            place: entrant.pilot(self.track, self.car, self.action_noise * (place == self.followed))
            for place, entrant in enumerate(self.entrants)
            if not entrant.is_robot
        }

    @property
    def track_name(self) -> str:
        return self.track if self.connect else self.race.track.name

    @property
    def car_name(self) -> str:
        driver = self.entrants[self.followed].driver
        return (
            (self.car or (driver.car if driver else DEFAULT_CAR)) if self.connect else self.race.grid[self.followed].car
        )

    def feed(self) -> Feed:
        if not self.connect:
            return Feed(
                cars()[self.car_name],
                self.race.track.title,
                survey(self.race.track, ScrCar(self.car_name)).car.rev_limit,
            )
        driver = self.entrants[0].driver
        return Feed(self.car_name, self.track, (driver.car_spec if driver else CarSpec()).rev_limit)

    def run(
        self,
        observers: Sequence[Observer] = (),
        record: bool = False,
        view: View | None = None,
        speed: float = 0,
        beside: Callable[[Server], AbstractContextManager[object]] | None = None,  # runs for as long as the race does
    ) -> Outcome:
        tape, style, pilot = Tape(), DrivingStyle(self.laps), self.pilots.get(self.followed)
        observers = [*observers, style, tape] if record else [*observers, style]
        late = LatePilot(pilot, self.late_replies, self.late_seed) if pilot and self.late_replies else None
        others = {place: TapedPilot(other) for place, other in self.pilots.items() if record and place != self.followed}
        counts: tuple[int, ...] = ()
        if self.connect:
            assert pilot
            if isinstance(pilot, LearnedPilot):
                check = ServerCheck(pilot.interface, pilot.track)
                observers.append(lambda state, controls: check.notice(state))
            with closing(Link(self.connect, pilot.angles, launch=self.launch)) as link:
                results = [race_remotely(link, late or pilot, self.laps, observers)]
                if link.client:
                    counts = (link.client.misses + (late.misses if late else 0), link.client.states)
            race = {"track": self.track, "grid": [{"car": self.car_name}], "laps": self.laps}
        else:
            if any(own.wants_picture for own in self.pilots.values()):
                if len(self.entrants) > 1 or (view and view.frames_per_second):
                    raise RacerError(
                        "A camera driver needs TORCS's one view for itself, so it races alone and without --video."
                    )
                view = replace(CAMERA_VIEW, width=512, height=512, on_screen=True) if view else CAMERA_VIEW
            with ExitStack() as stack:
                server = stack.enter_context(
                    closing(Server(self.race, view=view, speed=speed, watched=[self.followed]))
                )
                if beside:
                    stack.enter_context(beside(server))
                pilots = self.pilots | others | ({self.followed: late} if late else {})
                results = race_locally(server, pilots, self.followed, observers)
            counts = (late.misses, late.ticks) if late else ()
            race = describe(self.race)
        controls = {str(self.followed): tape.controls} | {
            str(place): other.tape.controls for place, other in others.items()
        }
        recording = Recording(
            race, self.followed, tape.states, controls, pilot.angles if pilot else NARROW_ANGLES, bool(self.connect)
        )
        recoveries = pilot.recovery.uses if pilot else 0
        return Outcome(results, results[self.followed], recoveries, recording if record else None, style, *counts)
