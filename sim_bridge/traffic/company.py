"""All the other cars of an environment: real ones, ghosts or both."""

from collections.abc import Sequence

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.engines.pool import EnginePool
from sim_bridge.engines.protocol import Kind
from sim_bridge.scr.sectors import DISTANCE_NOISE
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.terms.step import Encounters
from sim_bridge.traffic.encounters import RealCars, from_sensors
from sim_bridge.traffic.ghosts import Ghosts

Randoms = Sequence[np.random.Generator]  # one per car


class Company:
    def __init__(self, lap_lengths: Array, over_udp: bool, ghosts: Ghosts | None) -> None:
        self._real, self._over_udp, self._ghosts = RealCars(lap_lengths), over_udp, ghosts
        self._nobody = Encounters.none(len(lap_lengths))

    def start(self, engines: EnginePool, kinds: Array, randoms: Randoms) -> None:
        """After the engines have started the cars whose kind of command is not IDLE."""
        state = engines.telemetry
        if engines.others is not None:
            self._real.restart(state, engines.others)
        if not self._ghosts:
            return
        for car in np.flatnonzero(kinds).tolist():
            if kinds[car] == Kind.REWIND:
                self._ghosts.rewind(car, state)
            else:
                self._ghosts.start(car, state, randoms[car], on_grid=kinds[car] == Kind.GRID)

    def advance(self, engines: EnginePool, before: Telemetry, seconds: Array, randoms: Randoms) -> Encounters:
        """After the engines have driven."""
        state, met = engines.telemetry, self._nobody
        if engines.others is not None:
            met = self._real.advance(state, engines.others, engines.periods["contact"] > 0)
        elif self._over_udp:
            met = from_sensors(before, state)
        return met.joined(self._ghosts.advance(before, state, seconds, randoms)) if self._ghosts else met

    def show_ghosts(self, state: Telemetry, cars: Array, noise: np.random.Generator | None) -> None:
        """Adds them to these cars' opponent sensors, which must be fresh from the engine."""
        if not self._ghosts:
            return
        readings = self._ghosts.sectors(state)
        if noise:
            readings *= noise.normal(1, DISTANCE_NOISE, readings.shape)
        np.minimum(state.opponents, readings, out=state.opponents, where=cars[:, None])
