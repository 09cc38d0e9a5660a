"""What the dashboard shows, and a race as its source."""

import math
from dataclasses import dataclass
from typing import Protocol

from sim_bridge.arrays import Array
from sim_bridge.scr.telemetry import ACCEL, BRAKE, CLUTCH, STEER, Telemetry

RPM_PER_RADIAN = 30 / math.pi


@dataclass(frozen=True)
class Reading:
    car: str = ""
    track: str = ""
    lap: int = 1
    gear: int = 0
    rpm: float = 0  # true revolutions per minute
    max_rpm: float = 1
    speed: float = 0  # km/h
    throttle: float = 0
    brake: float = 0
    steering: float = 0  # +1 is full left
    clutch: float = 0
    lap_time: float = 0
    last_lap_time: float = 0


class Source(Protocol):
    def reading(self) -> Reading | None: ...


class Feed:
    """Observes a race. In the control loop it only keeps a reference; other threads do the rest."""

    def __init__(self, car: str, track: str, rev_limit: float) -> None:
        self._car, self._track, self._max_rpm = car, track, rev_limit * RPM_PER_RADIAN
        self.latest: tuple[Telemetry, Array] | None = None

    def __call__(self, state: Telemetry, controls: Array) -> None:
        self.latest = (state, controls.copy())

    def reading(self) -> Reading | None:
        if not self.latest:
            return None
        state, controls = self.latest
        engine = (int(state.gear), float(state.rpm) / 10 * RPM_PER_RADIAN, self._max_rpm, float(state.speed_x))
        pedals = (float(controls[ACCEL]), float(controls[BRAKE]), float(controls[STEER]), float(controls[CLUTCH]))
        return Reading(
            self._car,
            self._track,
            int(state.laps) + 1,
            *engine,
            *pedals,
            float(state.lap_time),
            float(state.last_lap_time),
        )
