"""Turns a Simulation into engines, maps and starting places."""

from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.engines.batch import MOST_BATCH_CARS, Batch, Order
from sim_bridge.engines.fleet import Fleet, Unit
from sim_bridge.engines.simulation import Simulation
from sim_bridge.engines.udp import UdpEngine
from sim_bridge.errors import RacerError, require
from sim_bridge.task.aids import Aids
from sim_bridge.task.car import CarSpec
from sim_bridge.task.interface import Interface
from sim_bridge.task.track_map import TrackMap
from sim_bridge.torcs.catalog import find_track
from sim_bridge.torcs.install import has_engine
from sim_bridge.torcs.race import MOST_LAPS, Race, line_up
from sim_bridge.torcs.survey import survey
from sim_bridge.torcs.view import CAMERA_VIEW, View, has_display

MOST_UDP_CARS = 64
LITRES_PER_METRE = 0.0006  # about what a car uses at racing speed
RACE_LAPS = 10  # random starts have the fuel loads of a race this long
RUN_UP = 400.0  # metres before a flying lap
FUEL_SPREAD = 0.03  # share of the load by which a varied start from the grid is lighter at most


def _safe_speeds(track: TrackMap) -> Array:
    """At each sample, a speed from which a car can probably still make every bend ahead."""
    turn = track.at("heading", track.distances + 10) - track.at("heading", track.distances - 10)
    grip = 11 * track.column("friction")
    squared = np.minimum(grip * 20 / np.maximum(np.abs(turn), 1e-6), 75**2)
    spacing = track.length / len(squared)
    return np.sqrt(
        np.min([np.roll(squared, -ahead) + 1.4 * grip * ahead * spacing for ahead in range(0, 150, 2)], axis=0)
    )


def _view(interface: Interface, render_mode: str | None) -> View | None:
    if render_mode == "human" and not has_display():
        raise RacerError("render_mode human needs a display, and DISPLAY is not set. Use rgb_array.")
    if "camera" in interface.observation:
        return replace(CAMERA_VIEW, on_screen=render_mode == "human")
    return View(on_screen=render_mode == "human") if render_mode else None


class Garage:
    def __init__(self, simulation: Simulation, interface: Interface, cars: int, render_mode: str | None) -> None:
        self.simulation, self._interface = simulation, interface
        self._view = _view(interface, render_mode)
        self.over_udp = simulation.over_udp or self._view is not None
        if self._view and simulation.transport == "batch":
            raise RacerError(
                "The batch transport draws no 3D view. For the camera or a render_mode, use the transport udp."
            )
        if render_mode and simulation.connect:
            raise RacerError("A remote server draws its own window, so render_mode cannot be used with connect.")
        most = MOST_UDP_CARS if self.over_udp else MOST_BATCH_CARS
        least = len(simulation.track)
        fitting = isinstance(cars, Integral) and least <= cars <= most
        require(fitting, "The number of cars", cars, f"a whole number from {least} (one per track) to {most}")
        if simulation.connect:
            require(cars == 1, "The number of cars", cars, "1 with connect; make one environment per port")
        self._bounds = [cars * index // least for index in range(least + 1)]
        self.track_of_car = np.repeat(np.arange(least), np.diff(self._bounds))
        self.car, self.fuel = CarSpec(), 0.0
        self.maps: list[TrackMap] = []  # one per car
        self._safe_speeds: dict[TrackMap, Array] = {}
        if simulation.connect and not has_engine():
            if interface.needs_map:
                raise RacerError(
                    "This observation needs a map, which only the local engine can measure. Observe motion and "
                    "ranges instead."
                )
            self.lengths = np.full(cars, 25_000.0)  # no TORCS track is longer
            return
        self._scr_car = simulation.scr_car()
        self._tracks = [find_track(name) for name in simulation.track]
        self._grid = line_up([self._scr_car], simulation.opponents, self._scr_car.car)
        surveys = [survey(track, self._scr_car) for track in self._tracks]
        self.car, self.fuel = surveys[0].car, surveys[0].fuel
        self.maps = [surveys[index].map for index in self.track_of_car]
        self.lengths = np.array([track.length for track in self.maps])

    def fleet(self, noise_seed: int) -> Fleet:
        simulation, angles = self.simulation, self._interface.angles
        if simulation.connect:
            link = UdpEngine(simulation.connect, angles, launch=simulation.launch, patience=simulation.patience)
            return Fleet([Unit(link, slice(0, 1))], simulation.relaunch_every)
        units = []
        for first, end in pairwise(range(self._bounds[-1] + 1) if self.over_udp else self._bounds):
            seed = noise_seed + first if simulation.noisy else None
            race = Race(self._tracks[self.track_of_car[first]], self._grid, MOST_LAPS, lap_limit=False, noise_seed=seed)
            if self.over_udp:
                camera = "camera" in self._interface.observation
                engine: Batch | UdpEngine = UdpEngine(
                    race, angles, patience=simulation.patience, view=self._view, camera=camera
                )
            else:
                engine = Batch(
                    race, end - first, angles, Aids(self._interface, self.car, 1).packed(), simulation.patience
                )
            units.append(Unit(engine, slice(first, end)))
        return Fleet(units, simulation.relaunch_every)

    def _safe_speed(self, track: TrackMap, share_of_lap: float) -> float:
        if track not in self._safe_speeds:
            self._safe_speeds[track] = _safe_speeds(track)
        return self._safe_speeds[track][int(share_of_lap * len(track.samples))]

    def _fuel_after(self, track: TrackMap, share_of_race: float) -> float:
        return self.fuel - share_of_race * min(0.8 * self.fuel, RACE_LAPS * track.length * LITRES_PER_METRE)

    def scatter(self, commands: Array, car: int, random: np.random.Generator) -> None:
        """Orders a car to a random place, with a speed, a fuel load and a clock that it might have in a race."""
        track = self.maps[car]
        along, across, angle, pace, used, clock = random.random(6)
        place = (along * track.length, 1.2 * (across - 0.5), 0.15 * (angle - 0.5))
        speed = self._safe_speed(track, along) * (0.3 + 0.7 * pace)
        commands[car, :7] = (Order.PLACE, *place, speed, self._fuel_after(track, used), 2 ** (2 + 7 * clock))

    def vary(self, commands: Array, variation: Array, flying: Array) -> None:
        """Varies the starts of the cars whose variation, at most 1, is above 0. A flying start is that far into a
        race, shortly before the line; one from the grid is a little lighter."""
        for car in np.flatnonzero(variation):
            track, share = self.maps[car], variation[car]
            if flying[car]:
                along = max(0.5, 1 - RUN_UP / track.length)
                place = (along * track.length, 0.6 * (share - 0.5), 0)
                speed, fuel = 0.8 * self._safe_speed(track, along), self._fuel_after(track, share)
                commands[car, :7] = (Order.PLACE, *place, speed, fuel, 2 ** (5 + 5 * share))
            else:
                commands[car, :7] = (Order.GRID, 0, 0, 0, 0, self.fuel * (1 - FUEL_SPREAD * share), 0)

    def place(self, commands: Array, cars: Array, start: dict[str, Any]) -> None:
        """Orders these cars to the place that the user gave."""
        if self.over_udp:
            raise RacerError("Only the batch transport can start a car away from the grid.")
        limits = {"from_start": 1e6, "track_pos": 1.0, "angle": 2 * np.pi, "speed": 400.0}
        require(set(start) <= set(limits), "A key of start", sorted(start), ", ".join(limits))
        values = {name: np.broadcast_to(np.asarray(start.get(name, 0), float), len(cars)) for name in limits}
        for name, limit in limits.items():
            require(bool((np.abs(values[name]) <= limit).all()), name, start.get(name), f"from {-limit:g} to {limit:g}")
        columns = (
            Order.PLACE,
            values["from_start"] % self.lengths,
            values["track_pos"],
            values["angle"],
            values["speed"] / 3.6,
            self.fuel,
            1,
        )
        commands[cars, :7] = np.stack(np.broadcast_arrays(*columns), 1)[cars]
