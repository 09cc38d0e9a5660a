"""Pilots that pass on the controls of someone else: a robot's, a recording's, a user's or another pilot's."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from racer.racing.pilot import Pilot
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError, unexpected
from sim_bridge.scr.telemetry import CONTROL_NAMES, Telemetry, make_controls
from sim_bridge.task.interface import Interface

OWN_PILOT_CONTRACT = (
    "A pilot takes a Telemetry and returns a dict of finite numbers, with any of accel, brake, gear, steer and clutch. "
    "For a function from observation to action, use racer.Driver.from_policy."
)


class RobotPilot(Pilot):
    """A robot drives inside TORCS, which ignores these controls. They are the robot's own, for observers."""

    def __call__(self, state: Telemetry) -> Array:
        return make_controls(*state.extra.pop("robotControls"))


class ReplayPilot(Pilot):
    def __init__(self, controls: Array) -> None:
        self._controls = iter(controls)

    def __call__(self, state: Telemetry) -> Array:
        return next(self._controls, make_controls(brake=1))


class OwnPilot(Pilot):
    """A user's function or object. It gets a copy of the state, and its mistakes are named."""

    def __init__(self, drive: Callable[[Telemetry], Any], name: str) -> None:
        self._drive, self._name = drive, name
        self.angles = Interface(angles=tuple(getattr(drive, "angles", self.angles))).angles  # which checks them

    def __call__(self, state: Telemetry) -> Array:
        try:
            reply = self._drive(state.copy())
        except Exception as error:  # in the user's own code
            raise RacerError(f"The pilot {self._name} failed. {unexpected(error)} {OWN_PILOT_CONTRACT}") from error
        try:
            controls = np.array(make_controls(**reply) if isinstance(reply, Mapping) else reply, float)
        except (TypeError, ValueError):
            controls = np.zeros(0)
        if controls.shape != (len(CONTROL_NAMES),) or not np.isfinite(controls).all():
            raise RacerError(f"The pilot {self._name} returned {reply!r}. {OWN_PILOT_CONTRACT}")
        return controls


class PilotWrapper(Pilot):
    """Is the other pilot, in all that a subclass does not change."""

    def __init__(self, pilot: Pilot) -> None:
        self.pilot = pilot
        self.angles, self.wants_picture = pilot.angles, pilot.wants_picture

    def __call__(self, state: Telemetry) -> Array:
        return self.pilot(state)

    @property
    def recoveries(self) -> int:
        return self.pilot.recoveries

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
        self.ticks = self.misses = 0

    def __call__(self, state: Telemetry) -> Array:
        controls = self.pilot(state)  # it does not know that its reply will be late
        self.ticks += 1
        if self._in_force is not None and self._share and self._random.random() < self._share:
            self.misses += 1
        else:
            self._in_force = controls.copy()
        return self._in_force
