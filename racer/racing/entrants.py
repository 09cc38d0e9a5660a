"""From the DRIVER argument to a car on the grid and a pilot in it."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from racer.config.schema import Exploration
from racer.policies.noise import Explorer
from racer.racing.driver import Driver, load
from racer.racing.pilot import LearnedPilot, Pilot
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError
from sim_bridge.notices import warn_once
from sim_bridge.task.car import CarSpec
from sim_bridge.task.track_map import TrackMap
from sim_bridge.torcs.catalog import Robot, find_car, find_robot, find_track, tracks
from sim_bridge.torcs.install import has_engine
from sim_bridge.torcs.race import ScrCar
from sim_bridge.torcs.survey import survey

DEFAULT_TRACK, DEFAULT_CAR = "g-track-1", "car1-trb1"
Source = str | Path | Driver


@dataclass(frozen=True)
class Entrant:
    name: str
    driver: Driver | None = None  # None for scripted and for robots

    @classmethod
    def named(cls, source: Source) -> "Entrant":
        if isinstance(source, Driver):
            return cls(source.name, source)
        if str(source).lower() == "scripted" or str(source).lower().startswith("robot:"):
            return cls(str(source).lower())
        return cls((driver := load(source)).name, driver)

    @property
    def is_robot(self) -> bool:
        return self.driver is None and self.name != "scripted"

    @property
    def tracks(self) -> tuple[str, ...]:
        return self.driver.tracks if self.driver and self.driver.tracks else (DEFAULT_TRACK,)

    def car(self, wanted: str = "", taken: tuple[Robot, ...] = ()) -> ScrCar | Robot:
        """A driver keeps its fuel load and set-up in its own car only."""
        name = find_car(wanted or (self.driver.car if self.driver else DEFAULT_CAR))
        if self.is_robot:
            robot = find_robot(self.name, name, taken)
            if wanted and robot.car != name:
                warn_once(
                    f"{self.name} races in {robot.car}, since it has no {name}. `racer list robots` shows their cars."
                )
            return robot
        if self.driver and name == self.driver.car:
            return ScrCar(name, fuel=self.driver.fuel or None, setup=self.driver.setup, name=self.name)
        return ScrCar(name, name=self.name)

    def _map_and_car(self, driver: Driver, track: str, car: str) -> tuple[TrackMap | None, CarSpec]:
        """Measured by the local engine. What the driver carries serves only where the track is not at hand."""
        name = Path(track).name.lower()
        carried = next((own for own in driver.maps if own.name.lower() == name), None)
        carries_enough = (carried or not driver.interface.needs_map) and car.lower() in ("", driver.car)
        if carries_enough and not (has_engine() and (name in tracks() or Path(track).expanduser().exists())):
            return carried, driver.car_spec
        if not has_engine():
            raise RacerError(
                f"{self.name} knows {', '.join(driver.tracks)} in {driver.car}, and without the local engine "
                "no other track or car can be measured. Use a driver made for them, or allrounder."
            )
        own_car = self.car(car)
        assert isinstance(own_car, ScrCar)
        found = survey(find_track(track), own_car)
        if any(own.name == found.map.name and not own.matches(found.map) for own in driver.maps):
            warn_once(f"{track} has changed since {self.name} was trained on it. It drives by the new map.")
        return found.map, found.car

    def pilot(self, track: str, car: str = "", noise: float = 0) -> Pilot:
        driver = self.driver
        if driver is None:
            return Pilot()
        if driver.env:
            raise RacerError(f"{self.name} was trained on {driver.env}, so it cannot race.")
        track_map, spec = self._map_and_car(driver, track, car)
        arguments = (driver.policy, driver.interface, spec, track_map, driver.track_limit)
        if not noise:
            return LearnedPilot(*arguments)
        explorer = Explorer(
            Exploration(sigma=(noise,)),
            1,
            driver.policy.shapes.actions,
            driver.interface.control_period,
            np.random.default_rng(0),
        )

        class NoisyPilot(LearnedPilot):
            def explore(self, action: Array) -> Array:
                return explorer.explore(action, 0)

        return NoisyPilot(*arguments)


def seat(entrants: list[Entrant], car: str = "") -> tuple[ScrCar | Robot, ...]:
    """The grid, in this order. Each of our cars gets its own slot."""
    grid: list[ScrCar | Robot] = []
    for entrant in entrants:
        entry = entrant.car(car, tuple(robot for robot in grid if isinstance(robot, Robot)))
        if isinstance(entry, ScrCar):
            entry = replace(entry, slot=sum(isinstance(other, ScrCar) for other in grid))
        grid.append(entry)
    return tuple(grid)
