"""A saved driver in a race."""

import copy
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from racer.config.schema import Exploration
from racer.drivers.driver import Driver
from racer.navigation.shipped_maps import is_shipped, shipped_maps, twins_of
from racer.piloting.assembly import LearnedPilot
from racer.policies.network import NetworkPolicy
from racer.policies.noise import Explorer
from sim_bridge.errors import RacerError
from sim_bridge.field.entrants import Entrant
from sim_bridge.field.seats import DEFAULT_TRACK
from sim_bridge.pilots.pilot import BatchPilot
from sim_bridge.road.atlas import Atlas
from sim_bridge.road.learned_maps import map_to_drive_by
from sim_bridge.road.native_atlas import quickest_atlas
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.camera import CarCamera
from sim_bridge.task.car_spec import CarSpec
from sim_bridge.task.driving.abilities import observation_needs, sees_opponents
from sim_bridge.torcs.catalog import Track, find_car, find_track, tracks
from sim_bridge.torcs.install import VERSIONS, has_engine
from sim_bridge.torcs.race import ScrCar
from sim_bridge.torcs.survey import survey


class DriverEntrant(Entrant):
    own_car: ScrCar
    action_noise = 0.0  # OU noise of this size, for watching how training explores

    def __init__(self, driver: Driver, file: Path | None = None) -> None:
        super().__init__(driver.name, source=(file.resolve(), driver.name) if file else id(driver))
        self.driver, self.file = driver, file
        self.finds_its_way = driver.goes_anywhere
        self.tracks = driver.tracks[:1] if driver.goes_anywhere else driver.tracks
        self.torcs = driver.torcs
        self.own_car = ScrCar(driver.car, fuel=driver.fuel or None, setup=driver.setup)
        self.is_portable = isinstance(driver.policy, NetworkPolicy)  # other libraries do not survive a fork

    @property
    def is_blind(self) -> bool:  # type: ignore[override]
        return not sees_opponents(self.driver.interface.observation)

    def with_noise(self, size: float) -> "DriverEntrant":
        noisy = copy.copy(self)
        noisy.action_noise = size
        return noisy

    def _build(
        self, car: CarSpec, track: TrackMap | None, cars: int = 1, known: Sequence[TrackMap] | None = None
    ) -> LearnedPilot:
        driver = self.driver
        if driver.env:
            raise RacerError(f"{self.name} was trained on {driver.env}, so it cannot race.")
        blueprint = driver.blueprint(car, [own for own in (track, *(known or ())) if own])
        pilot = LearnedPilot(blueprint, track, known, cars, quickest_atlas if known is None else Atlas)
        pilot.policy_stage.reward_scale = driver.training.get("reward_scale", 1)
        if self.action_noise:
            noise, period = Exploration(sigma=(self.action_noise,)), driver.interface.control_period
            explorer = Explorer(noise, cars, driver.policy.shapes.actions, period, np.random.default_rng(0))
            pilot.policy_stage.explore = lambda actions: explorer.explore(actions, progress=0)
        return pilot

    def _measured(self, track: Track, car: ScrCar) -> tuple[CarSpec, TrackMap]:
        found = survey(track, car)
        return found.car, map_to_drive_by(self.driver.maps, found.map)

    def pilot(self, track: Track, car: ScrCar) -> LearnedPilot:
        return self._build(*self._measured(track, car))

    @property
    def camera(self) -> CarCamera | None:  # type: ignore[override]
        interface = self.driver.interface
        return interface.camera if "camera" in observation_needs(interface.observation) else None

    def batch_pilot(self, track: Track, car: ScrCar, races: int) -> BatchPilot:
        pilot = self._build(*self._measured(track, car), races)
        if pilot.camera:
            raise RacerError(
                f"The opponent {self.name} drives by a camera, and in a batch only the agent's cars have one."
            )
        return pilot

    def stored_map(self, name: str) -> TrackMap | None:
        """The driver's own map of that name, or else the shipped one."""
        return next((own for own in (*self.driver.maps, *shipped_maps()) if own.name.lower() == name.lower()), None)

    def car_and_map(self, track: str, car: str = "") -> tuple[CarSpec, TrackMap | None]:
        """For a server of someone else, which has no set-ups. What the driver carries will do where this machine
        cannot measure them. Without a track's name there is no map."""
        driver, name = self.driver, Path(track).name.lower()
        in_own_car = car.lower() in ("", driver.car)
        torcs = self.torcs[0]
        can_measure = has_engine() and (torcs in VERSIONS or Path(torcs).is_dir())
        if can_measure and (name in tracks(torcs) or (track and Path(track).expanduser().exists())):
            return self._measured(find_track(track, torcs), ScrCar(find_car(car or driver.car, torcs)))
        carried = self.stored_map(name)
        if in_own_car and (carried or driver.goes_anywhere or not driver.interface.needs_map):
            if not (track and can_measure and driver.goes_anywhere):
                return driver.car_spec, carried
        elif not has_engine():
            raise RacerError(
                f"{self.name} knows {', '.join(driver.tracks)} in {driver.car}, and without the local engine "
                "no other car or track of your own can be measured. Use a driver made for them, or champion."
            )
        anywhere = DEFAULT_TRACK if torcs in VERSIONS else next(iter(tracks(torcs)))  # to measure the car on
        spec, track_map = self._measured(
            find_track(track or anywhere, torcs), ScrCar(find_car(car or driver.car, torcs))
        )
        return spec, track_map if track else None

    def remote_pilot(self, track: str, car: str) -> LearnedPilot:
        spec, named = self.car_and_map(track, car)
        if not self.driver.goes_anywhere:
            return self._build(spec, named, known=twins_of(named) if named else [])
        same = named.name if named and is_shipped(named) else ""
        own = [carried for carried in self.driver.maps if not (named and carried.matches(named))]
        return self._build(spec, named, known=[*own, *(shipped for shipped in shipped_maps() if shipped.name != same)])
