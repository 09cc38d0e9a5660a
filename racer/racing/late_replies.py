"""A dependable driver survives a server that now and then gives up waiting for its reply."""

import numpy as np

from racer.racing.pilot import Pilot
from sim_bridge.arrays import Array
from sim_bridge.scr.telemetry import Telemetry


class LatePilot(Pilot):
    """Drives as another pilot does, but on a share of the ticks the previous controls stay in force."""

    def __init__(self, pilot: Pilot, share: float, seed: int) -> None:
        self.angles, self.wants_picture, self.recovery = pilot.angles, pilot.wants_picture, pilot.recovery
        self._pilot, self._share, self._random = pilot, share, np.random.default_rng(seed)
        self._in_force: Array | None = None
        self.ticks = self.misses = 0

    def __call__(self, state: Telemetry) -> Array:
        controls = self._pilot(state)  # it does not know that its reply will be late
        self.ticks += 1
        if self._in_force is not None and self._random.random() < self._share:
            self.misses += 1
        else:
            self._in_force = controls.copy()
        return self._in_force
