"""Turns a Simulation into engines, and measures its tracks and its car."""

from collections.abc import Sequence, Set
from itertools import pairwise
from numbers import Integral

import numpy as np

from sim_bridge.engines.among_others import FieldEngine
from sim_bridge.engines.batch import BatchEngine, Wiring
from sim_bridge.engines.hosts import LocalHost, remote_host
from sim_bridge.engines.pool import EnginePool
from sim_bridge.engines.protocol import Engine
from sim_bridge.engines.simulation import Simulation
from sim_bridge.engines.starts import Starts
from sim_bridge.engines.udp import UdpEngine
from sim_bridge.errors import RacerError, require
from sim_bridge.field.entrants import Entrant
from sim_bridge.road.learned_maps import map_to_drive_by, without_repeats
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.rays import SAFE_ANGLES
from sim_bridge.task.car_spec import CarSpec
from sim_bridge.task.driving.aids import Aids
from sim_bridge.task.driving.interface import Interface
from sim_bridge.task.driving.server_check import ServerCheck
from sim_bridge.torcs.install import has_engine
from sim_bridge.torcs.race import MOST_LAPS, Race, ScrCar
from sim_bridge.torcs.survey import survey
from sim_bridge.torcs.view import View, has_display

MOST_BATCH_CARS = 4096
MOST_ENGINES = 64  # where each race needs a TORCS of its own: over UDP, or with robots
LONGEST_TRACK = 25_000.0  # metres; no TORCS track is longer


def _view(render_mode: str | None) -> View | None:
    on_screen = render_mode == "human"
    if on_screen and not has_display():
        raise RacerError("render_mode human needs a display, and DISPLAY is not set. Use rgb_array.")
    return View(on_screen=on_screen, inset=True) if render_mode else None


class EngineFactory:
    """The one place that chooses between the engines. `needs` are those of the task's terms."""

    def __init__(
        self,
        simulation: Simulation,
        interface: Interface,
        needs: Set[str],
        cars: int,
        render_mode: str | None,
        opponents: Sequence[Entrant],  # those that the simulation names
        learned_maps: Sequence[TrackMap],  # a driver's own, which serve where they fit
        end_on_foul: bool,
    ) -> None:
        self._simulation, self._interface = simulation, interface
        self._reads_ranges, self._end_on_foul = "ranges" in needs, end_on_foul
        self._camera = interface.camera if "camera" in needs else None
        self._view = _view(render_mode)
        if self._view and simulation.transport == "batch":
            raise RacerError("The batch transport has no window. For a render_mode, use the transport udp.")
        if render_mode and simulation.connect:
            raise RacerError("A remote server draws its own window, so render_mode cannot be used with connect.")
        self.can_place_cars = not (simulation.over_udp or render_mode)
        self.has_robots = any(opponent.is_robot for opponent in opponents)
        if not self.can_place_cars and (simulation.cars_per_race > 1 or not all(own.is_robot for own in opponents)):
            raise RacerError(
                "Over UDP, as with a render_mode, an environment has one car of its own among robots. "
                "Other opponents and cars_per_race need the batch transport, which has no window."
            )
        self._check_count(cars)

        tracks, races = simulation.track_count, cars // simulation.cars_per_race
        # Of each track, then the end.
        self._first_cars = [races * index // tracks * simulation.cars_per_race for index in range(tracks + 1)]
        self.track_of_car = np.repeat(np.arange(tracks), np.diff(self._first_cars))
        self.car_spec, self.fuel = CarSpec(), 0.0
        self.maps: list[TrackMap] = []  # one per car
        self.track_lengths = np.full(cars, LONGEST_TRACK)
        if not simulation.connect or has_engine():
            self._survey(opponents, learned_maps)
        elif "map" in needs:
            raise RacerError(
                "This observation needs a map, which only the local engine can measure. Observe motion and "
                "ranges instead."
            )
        self._server_check = ServerCheck(interface, self.maps[0] if "map" in needs else None)

    def _check_count(self, cars: int) -> None:
        per_race = self._simulation.cars_per_race
        least = self._simulation.track_count * per_race
        most = MOST_BATCH_CARS if self.can_place_cars and not self.has_robots else MOST_ENGINES * per_race
        fitting = isinstance(cars, Integral) and least <= cars <= most
        require(
            fitting, "The number of cars", cars, f"a whole number from {least} (a race per track and TORCS) to {most}"
        )
        require(cars % per_race == 0, "The number of cars", cars, f"a multiple of cars_per_race, {per_race}")
        if self._simulation.connect:
            require(cars == 1, "The number of cars", cars, "1 with connect; make one environment per port")

    def _survey(self, opponents: Sequence[Entrant], learned_maps: Sequence[TrackMap]) -> None:
        self.tracks = self._simulation.tracks()
        self.field = self._simulation.field(opponents)
        surveys = [survey(track, self._simulation.scr_car()) for track in self.tracks]
        self.car_spec, self.fuel = surveys[0].car, surveys[0].fuel
        if any(found.car != self.car_spec for found in surveys):
            raise RacerError(
                f"{self._simulation.car} has other gears, wheels or another engine in one of "
                f"{' and '.join(self._simulation.torcs)}, and a driver learns one car. Name one TORCS."
            )
        maps = without_repeats([map_to_drive_by(learned_maps, found.map) for found in surveys])
        self.maps = [maps[index] for index in self.track_of_car]
        self.track_lengths = np.array([track.length for track in self.maps])

    def pool(self, noise_seed: int) -> EnginePool:
        """Its engines are not yet launched."""
        engines: list[Engine]
        if self._simulation.connect:
            engines = [self._remote_engine()]
        elif self.can_place_cars:
            one_race_each = range(0, len(self.track_of_car) + 1, self._simulation.cars_per_race)
            firsts = one_race_each if self.has_robots else self._first_cars  # a robot's memory cannot be copied
            engines = [self._batch_engine(first, end, noise_seed) for first, end in pairwise(firsts)]
        else:
            engines = [self._udp_engine(car, noise_seed) for car in range(len(self.track_of_car))]
        return EnginePool(engines, self._simulation.relaunch_every)

    def _race(self, car: int, noise_seed: int) -> Race:
        seed = noise_seed + car if self._simulation.noisy else None
        track, grid = self.tracks[self.track_of_car[car]], self.field.grid
        return Race(track, grid, MOST_LAPS, lap_limit=False, noise_seed=seed, strict=self._end_on_foul)

    def _aids(self) -> Aids:
        return Aids(self._interface, self.car_spec, 1)

    def _batch_engine(self, first_car: int, end: int, noise_seed: int) -> Engine:
        race, races = self._race(first_car, noise_seed), (end - first_car) // self._simulation.cars_per_race
        wirings, pilots = [Wiring(self._interface.angles, self._aids())] * len(race.grid), {}
        for index in self.field.followed:
            wirings[index] = wirings[index]._replace(camera=self._camera)
        for index in self.field.piloted:
            seat = self.field.seats[index]
            assert isinstance(seat.entry, ScrCar)
            pilots[index] = seat.entrant.batch_pilot(race.track, seat.entry, races)
            wirings[index] = Wiring(pilots[index].angles, self._aids(), piloted=True)
        batch = BatchEngine(race, races, wirings, self._simulation.patience)
        if len(race.grid) == 1:
            return batch
        return FieldEngine(batch, self.field.followed, pilots, Starts([self.maps[first_car]], self.fuel))

    def _udp_engine(self, car: int, noise_seed: int) -> UdpEngine:
        host = LocalHost(self._race(car, noise_seed), self._simulation.patience, self._view, self._camera)
        return UdpEngine(host, self._interface.angles, aids=self._aids())

    def _remote_engine(self) -> UdpEngine:
        host = remote_host(self._simulation.connect, self._simulation.launch, self._simulation.patience)
        chosen = self._reads_ranges or self._interface.angles != Interface().angles
        angles = self._interface.angles if chosen else SAFE_ANGLES
        return UdpEngine(host, angles, aids=self._aids(), on_tick=self._server_check.notice)
