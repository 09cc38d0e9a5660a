"""Turns a Simulation into engines, and measures its tracks and its car."""

from collections.abc import Set
from dataclasses import replace
from itertools import pairwise
from numbers import Integral

import numpy as np

from sim_bridge.engines.batch import BatchEngine
from sim_bridge.engines.hosts import LocalHost, remote_host
from sim_bridge.engines.pool import EnginePool
from sim_bridge.engines.protocol import Engine
from sim_bridge.engines.simulation import Simulation
from sim_bridge.engines.udp import UdpEngine
from sim_bridge.errors import RacerError, require
from sim_bridge.task.aids import Aids
from sim_bridge.task.car import CarSpec
from sim_bridge.task.interface import Interface
from sim_bridge.task.server_check import ServerCheck
from sim_bridge.task.track_map import TrackMap
from sim_bridge.torcs.catalog import find_track
from sim_bridge.torcs.install import has_engine
from sim_bridge.torcs.race import MOST_LAPS, Race, line_up
from sim_bridge.torcs.survey import survey
from sim_bridge.torcs.view import CAMERA_VIEW, View, has_display

MOST_BATCH_CARS = 4096
MOST_UDP_CARS = 64
LONGEST_TRACK = 25_000.0  # metres; no TORCS track is longer


def _view(camera: bool, render_mode: str | None) -> View | None:
    on_screen = render_mode == "human"
    if on_screen and not has_display():
        raise RacerError("render_mode human needs a display, and DISPLAY is not set. Use rgb_array.")
    if camera:
        return replace(CAMERA_VIEW, on_screen=on_screen)
    return View(on_screen=on_screen) if render_mode else None


class EngineFactory:
    """The one place that chooses between the engines. `needs` are those of the task's terms."""

    def __init__(
        self, simulation: Simulation, interface: Interface, needs: Set[str], cars: int, render_mode: str | None
    ) -> None:
        self._simulation, self._interface = simulation, interface
        self._camera = "camera" in needs
        self._view = _view(self._camera, render_mode)
        if self._view and simulation.transport == "batch":
            raise RacerError(
                "The batch transport draws no 3D view. For the camera or a render_mode, use the transport udp."
            )
        if render_mode and simulation.connect:
            raise RacerError("A remote server draws its own window, so render_mode cannot be used with connect.")
        self.can_place_cars = not (simulation.over_udp or self._view)
        self._check_count(cars)

        tracks = len(simulation.track)
        self._first_cars = [cars * index // tracks for index in range(tracks + 1)]  # of each track, then the end
        self.track_of_car = np.repeat(np.arange(tracks), np.diff(self._first_cars))
        self.car_spec, self.fuel = CarSpec(), 0.0
        self.maps: list[TrackMap] = []  # one per car
        self.track_lengths = np.full(cars, LONGEST_TRACK)
        if not simulation.connect or has_engine():
            self._survey()
        elif "map" in needs:
            raise RacerError(
                "This observation needs a map, which only the local engine can measure. Observe motion and "
                "ranges instead."
            )
        self._server_check = ServerCheck(interface, self.maps[0] if "map" in needs else None)

    def _check_count(self, cars: int) -> None:
        least = len(self._simulation.track)
        most = MOST_BATCH_CARS if self.can_place_cars else MOST_UDP_CARS
        fitting = isinstance(cars, Integral) and least <= cars <= most
        require(fitting, "The number of cars", cars, f"a whole number from {least} (one per track) to {most}")
        if self._simulation.connect:
            require(cars == 1, "The number of cars", cars, "1 with connect; make one environment per port")

    def _survey(self) -> None:
        scr_car = self._simulation.scr_car()
        self._tracks = [find_track(name) for name in self._simulation.track]
        self._grid = line_up([scr_car], self._simulation.opponents, scr_car.car)
        surveys = [survey(track, scr_car) for track in self._tracks]
        self.car_spec, self.fuel = surveys[0].car, surveys[0].fuel
        self.maps = [surveys[index].map for index in self.track_of_car]
        self.track_lengths = np.array([track.length for track in self.maps])

    def pool(self, noise_seed: int) -> EnginePool:
        """Its engines are not yet launched."""
        engines: list[Engine]
        if self._simulation.connect:
            engines = [self._remote_engine()]
        elif self.can_place_cars:
            engines = [self._batch_engine(first, end, noise_seed) for first, end in pairwise(self._first_cars)]
        else:
            engines = [self._udp_engine(car, noise_seed) for car in range(len(self.track_of_car))]
        return EnginePool(engines, self._simulation.relaunch_every)

    def _race(self, car: int, noise_seed: int) -> Race:
        seed = noise_seed + car if self._simulation.noisy else None
        return Race(self._tracks[self.track_of_car[car]], self._grid, MOST_LAPS, lap_limit=False, noise_seed=seed)

    def _aids(self) -> Aids:
        return Aids(self._interface, self.car_spec, 1)

    def _batch_engine(self, first_car: int, end: int, noise_seed: int) -> BatchEngine:
        race = self._race(first_car, noise_seed)
        return BatchEngine(race, end - first_car, self._interface.angles, self._aids(), self._simulation.patience)

    def _udp_engine(self, car: int, noise_seed: int) -> UdpEngine:
        host = LocalHost(self._race(car, noise_seed), self._simulation.patience, self._view)
        return UdpEngine(host, self._interface.angles, aids=self._aids(), camera=self._camera)

    def _remote_engine(self) -> UdpEngine:
        host = remote_host(self._simulation.connect, self._simulation.launch, self._simulation.patience)
        return UdpEngine(host, self._interface.angles, aids=self._aids(), on_tick=self._server_check.notice)
