"""From the DRIVER argument to a car on the grid and a pilot in it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from racer.config.schema import Exploration
from racer.drivers.driver import DEFAULT_CAR, DEFAULT_TRACK, Driver, load
from racer.piloting.caution import CautiousPilot
from racer.piloting.locating import NavigatingPilot
from racer.policies.noise import Explorer
from racer.racing.other_pilots import RobotPilot
from racer.racing.pilot import LearnedPilot, ScriptedPilot
from racer.records.recording import Recording
from racer.storage import stored_kind
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError
from sim_bridge.notices import warn_once
from sim_bridge.pilots.client import ClientPilot, client_name, client_words
from sim_bridge.pilots.own import OwnPilot, pilot_from_file
from sim_bridge.pilots.pilot import Pilot
from sim_bridge.plugins import is_plugin
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.car_spec import CarSpec
from sim_bridge.torcs.catalog import Robot, find_car, find_robot, find_track, names_a_robot, tracks
from sim_bridge.torcs.install import has_engine
from sim_bridge.torcs.race import ScrCar
from sim_bridge.torcs.stock_maps import stock_maps
from sim_bridge.torcs.survey import survey

DriverLike = str | Path | Driver | Callable[[Telemetry], Any]  # the last is a user's own pilot


class Entrant:
    """Whoever takes part in a race. The defaults are those of one that was trained nowhere."""

    is_robot = False
    is_blind = False  # known not to see other cars
    finds_its_way = False  # it needs no track's name
    driver: Driver | None = None
    recording: Recording | None = None  # of a finished race, which is then shown in place of a new one
    env = ""  # a Gymnasium id, for a driver that was not trained to race
    tracks: tuple[str, ...] = (DEFAULT_TRACK,)
    own_car = DEFAULT_CAR
    car_spec = CarSpec()

    def __init__(self, name: str) -> None:
        self.name = name

    def car(self, wanted: str = "", taken: Sequence[Robot] = ()) -> ScrCar | Robot:
        return ScrCar(find_car(wanted or self.own_car), name=self.name)

    def pilot(self, track: str, car: str = "", action_noise: float = 0) -> Pilot:
        """One for each race. The track is "" where nobody has named it."""
        raise NotImplementedError


class ScriptedEntrant(Entrant):
    is_blind = True

    def pilot(self, track: str, car: str = "", action_noise: float = 0) -> Pilot:
        return ScriptedPilot()


class PilotEntrant(Entrant):
    def __init__(self, drive: Callable[[Telemetry], Any]) -> None:
        super().__init__(getattr(drive, "__name__", type(drive).__name__))
        self._drive = drive

    def pilot(self, track: str, car: str = "", action_noise: float = 0) -> Pilot:
        return OwnPilot(self._drive, self.name)


class FileEntrant(Entrant):
    def __init__(self, file: Path) -> None:
        if not file.is_file():
            raise RacerError(f"There is no file {file}.")
        super().__init__(file.stem)
        self._file = file

    def pilot(self, track: str, car: str = "", action_noise: float = 0) -> Pilot:
        return pilot_from_file(self._file, self.name)


class ClientEntrant(Entrant):
    def __init__(self, command: str) -> None:
        self._words = client_words(command)
        super().__init__(client_name(self._words))

    def pilot(self, track: str, car: str = "", action_noise: float = 0) -> Pilot:
        return ClientPilot(self._words, self.name)


class RecordedEntrant(Entrant):
    """The car that a recording follows."""

    recording: Recording

    def __init__(self, file: Path) -> None:
        super().__init__(file.name)
        self.recording = Recording.read(file)
        self.tracks, self.own_car = (self.recording.track,), self.recording.car

    def pilot(self, track: str, car: str = "", action_noise: float = 0) -> Pilot:
        raise RacerError(
            f"{self.name} is a recording, whose controls fit its own race alone. Watch or report it by itself, or "
            "clone it with `racer imitate`."
        )


class RobotEntrant(Entrant):
    is_robot = True

    def car(self, wanted: str = "", taken: Sequence[Robot] = ()) -> Robot:
        name = find_car(wanted or self.own_car)
        robot = find_robot(self.name, name, taken)
        if wanted and robot.car != name:
            warn_once(
                f"{self.name} races in {robot.car}, since it has no {name}. `racer list robots` shows their cars."
            )
        return robot

    def pilot(self, track: str, car: str = "", action_noise: float = 0) -> Pilot:
        return RobotPilot()


class DriverEntrant(Entrant):
    driver: Driver

    def __init__(self, driver: Driver) -> None:
        super().__init__(driver.name)
        self.driver, self.env = driver, driver.env
        self.tracks = (driver.tracks[:1] if driver.goes_anywhere else driver.tracks) or self.tracks
        self.finds_its_way = driver.goes_anywhere
        self.own_car, self.car_spec = driver.car, driver.car_spec
        terms = driver.interface.observation
        self.is_blind = not any(name in ("opponents", "traffic", "camera") or is_plugin(name) for name in terms)

    def car(self, wanted: str = "", taken: Sequence[Robot] = ()) -> ScrCar:
        """A driver keeps its fuel load and set-up in its own car only."""
        name = find_car(wanted or self.own_car)
        if name != self.own_car:
            return ScrCar(name, name=self.name)
        return ScrCar(name, fuel=self.driver.fuel or None, setup=self.driver.setup, name=self.name)

    def map_and_car(self, track: str, car: str) -> tuple[TrackMap | None, CarSpec]:
        """The map that the driver learned with, unless the track has changed or it has none."""
        driver, name = self.driver, Path(track).name.lower()
        carried_map = next((own for own in driver.maps if own.name.lower() == name), None)
        carries_enough = (carried_map or not driver.interface.needs_map) and car.lower() in ("", driver.car)
        track_at_hand = has_engine() and (name in tracks() or Path(track).expanduser().exists())
        if carries_enough and not track_at_hand:
            return carried_map, driver.car_spec
        if not has_engine():
            raise RacerError(
                f"{self.name} knows {', '.join(driver.tracks)} in {driver.car}, and without the local engine "
                "no other track or car can be measured. Use a driver made for them, or champion."
            )
        found = survey(find_track(track), self.car(car))
        learned_map = next((own for own in driver.maps if own.name == found.map.name), None)
        if learned_map and learned_map.matches(found.map):
            return learned_map, found.car
        if learned_map:
            warn_once(f"{track} has changed since {self.name} was trained on it. It drives by the new map.")
        return found.map, found.car

    def pilot(self, track: str, car: str = "", action_noise: float = 0) -> LearnedPilot:
        driver = self.driver
        if self.env:
            raise RacerError(f"{self.name} was trained on {self.env}, so it cannot race.")
        rest = (driver.track_limit, driver.training.get("reward_scale", 1), self._explorer(action_noise))
        if self.finds_its_way and not (track and has_engine()):
            spec = driver.car_spec if car.lower() in ("", driver.car) else self.map_and_car(DEFAULT_TRACK, car)[1]
            return NavigatingPilot(driver.policy, driver.interface, spec, stock_maps() if has_engine() else [], *rest)
        track_map, spec = self.map_and_car(track, car)
        kind = CautiousPilot if self.finds_its_way else LearnedPilot
        return kind(driver.policy, driver.interface, spec, track_map, *rest)

    def _explorer(self, action_noise: float) -> Callable[[Array], Array]:
        if not action_noise:
            return lambda actions: actions
        noise, period = Exploration(sigma=(action_noise,)), self.driver.interface.control_period
        explorer = Explorer(noise, 1, self.driver.policy.shapes.actions, period, np.random.default_rng(0))
        return lambda actions: explorer.explore(actions, progress=0)


def _entrant_named(text: str) -> Entrant:
    name, path = text.lower(), Path(text).expanduser()
    if name == "scripted":
        return ScriptedEntrant(name)
    if name.startswith("robot:"):
        return RobotEntrant(name)
    if name.startswith("client:"):
        return ClientEntrant(text.partition(":")[2])
    if name.endswith(".py") and not path.is_dir():
        return FileEntrant(path)
    if path.is_file() and (stored_kind(path) == "recording" or path.suffix.lower() == ".rec"):
        return RecordedEntrant(path)
    return DriverEntrant(load(text))


def entrant_of(given: DriverLike) -> Entrant:
    if isinstance(given, Driver):
        return DriverEntrant(given)
    if isinstance(given, str | Path):
        return _entrant_named(str(given))
    if hasattr(given, "predict"):
        raise RacerError("A policy needs its environment's settings to race: give racer.Driver.from_policy(it, env).")
    if not callable(given):
        raise RacerError(f"The driver is {given!r}, but must be a name, a folder, a racer.Driver or a pilot function.")
    return PilotEntrant(given)


def opponent_of(given: DriverLike) -> Entrant:
    """Here a robot may go by its bare name."""
    is_robot = isinstance(given, str) and names_a_robot(given)
    return entrant_of(f"robot:{str(given).lower().removeprefix('robot:')}" if is_robot else given)


def grid_of(entrants: Sequence[Entrant], car: str = "") -> tuple[ScrCar | Robot, ...]:
    """Their cars, in this order. Each of ours gets its own slot."""
    grid: list[ScrCar | Robot] = []
    for entrant in entrants:
        taken = [other for other in grid if isinstance(other, Robot)]
        entry = entrant.car(car, taken)
        grid.append(replace(entry, slot=len(grid) - len(taken)) if isinstance(entry, ScrCar) else entry)
    return tuple(grid)
