"""Lets pilots that drive one car each, such as a user's, drive a batch."""

from collections.abc import Callable
from contextlib import ExitStack

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.pilots.pilot import Pilot
from sim_bridge.scr.telemetry import Telemetry, make_controls


class CarByCar:
    """A BatchPilot. Each car gets a new pilot for each race, so that none remembers another's."""

    def __init__(self, make_pilot: Callable[[], Pilot], cars: int) -> None:
        self._make_pilot = make_pilot
        self._pilots: dict[int, Pilot] = {}
        self._races = [ExitStack() for _ in range(cars)]
        self._controls = np.tile(make_controls(), (cars, 1))
        with (sample := make_pilot()).started():
            self.angles = sample.angles

    def start(self, cars: Array) -> None:
        for car in np.flatnonzero(cars).tolist():
            self._races[car].close()
            self._pilots[car] = pilot = self._make_pilot()
            self._races[car].enter_context(pilot.started())

    def drive(self, telemetry: Telemetry, cars: Array) -> Array:
        for car in np.flatnonzero(cars).tolist():
            self._controls[car] = self._pilots[car](Telemetry(telemetry.data[car]))
        return self._controls

    def close(self) -> None:
        for race in self._races:
            race.close()
