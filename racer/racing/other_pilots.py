"""Pilots that pass on the controls of someone else: a recording's or another pilot's."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.pilots.pilot import Mishap, Pilot
from sim_bridge.scr.telemetry import Telemetry, make_controls


class ReplayPilot(Pilot):
    def __init__(self, controls: Array) -> None:
        self._controls = iter(controls)

    def __call__(self, state: Telemetry) -> Array:
        return next(self._controls, make_controls(brake=1))


class PilotWrapper(Pilot):
    """Is the other pilot, in all that a subclass does not change."""

    def __init__(self, pilot: Pilot) -> None:
        self.pilot = pilot
        self.angles, self.camera = pilot.angles, pilot.camera

    @contextmanager
    def started(self) -> Iterator[None]:
        with self.pilot.started():
            self.angles = self.pilot.angles
            yield

    def __call__(self, state: Telemetry) -> Array:
        return self.pilot(state)

    @property
    def mishaps(self) -> Sequence[Mishap]:
        return self.pilot.mishaps

    @property
    def recognised_track(self) -> str:
        return self.pilot.recognised_track

    def status(self) -> str:
        return self.pilot.status()

    def check_server(self, state: Telemetry) -> None:
        self.pilot.check_server(state)


class LatePilot(PilotWrapper):
    """On a share of the ticks the previous controls stay in force, as when a server gives up waiting for a reply."""

    def __init__(self, pilot: Pilot, share: float, seed: int) -> None:
        super().__init__(pilot)
        self._share, self._random = share, np.random.default_rng(seed)
        self._in_force: Array | None = None
        self.misses = 0

    def __call__(self, state: Telemetry) -> Array:
        controls = self.pilot(state)  # it does not know that its reply will be late
        if self._in_force is not None and self._random.random() < self._share:
            self.misses += 1
        else:
            self._in_force = controls.copy()
        return self._in_force
