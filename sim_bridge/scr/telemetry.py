"""What the car reports and what it is told, with units. Both are arrays with one row per car."""

from __future__ import annotations

from typing import Any

import numpy as np

from sim_bridge.arrays import Array


class Field:
    """A named run of columns, read as an attribute of Telemetry."""

    def __init__(self, scr_name: str, unit: str = "", width: int = 1) -> None:
        self.scr_name, self.unit, self.width = scr_name, unit, width
        self.start = sum(field.width for field in FIELDS)
        self.columns = self.start if width == 1 else slice(self.start, self.start + width)
        FIELDS.append(self)

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, telemetry: Telemetry, owner: type) -> Array:
        return telemetry.data[..., self.columns]


FIELDS: list[Field] = []


class Telemetry:
    """SCR sensors in the protocol's own units. What a server does not send is NaN."""

    angle = Field("angle", "rad")  # of the road's axis from the car's; positive when the car points right
    lap_time = Field("curLapTime", "s")  # negative during the countdown
    damage = Field("damage", "points")
    from_start = Field("distFromStart", "m")
    raced = Field("distRaced", "m")
    fuel = Field("fuel", "l")
    gear = Field("gear")
    last_lap_time = Field("lastLapTime", "s")
    position = Field("racePos")
    rpm = Field("rpm", "0.1 rad/s")
    speed_x = Field("speedX", "km/h")
    speed_y = Field("speedY", "km/h")
    speed_z = Field("speedZ", "km/h")
    track_pos = Field("trackPos", "half widths")  # +1 at the left edge
    wheel_spin = Field("wheelSpinVel", "rad/s", 4)  # front pair, then rear pair
    z = Field("z", "m")
    x = Field("x", "m")
    y = Field("y", "m")
    roll = Field("roll", "rad")
    pitch = Field("pitch", "rad")
    yaw = Field("yaw", "rad")
    global_speed_x = Field("speedGlobalX", "m/s")
    global_speed_y = Field("speedGlobalY", "m/s")
    # These four are no part of SCR. For other servers the client works out the first two.
    tick = Field("tick", "s")  # since the previous state
    laps = Field("laps")  # completed
    fouls = Field("fouls")  # laps that the race engine has voided
    last_lap_valid = Field("lastLapValid")
    ranges = Field("track", "m", 19)  # -1 off the road
    focus = Field("focus", "m", 5)
    opponents = Field("opponents", "m", 36)

    def __init__(self, data: Array, extra: dict[str, Any] | None = None) -> None:
        self.data = data
        self.extra = {} if extra is None else extra  # fields of other dialects, by their SCR names

    @classmethod
    def blank(cls, cars: int) -> Telemetry:
        return cls(np.zeros((cars, COLUMN_COUNT)))

    @property
    def counting_down(self) -> Array:
        """Rounding can also make the clock negative for one tick at the line, so its sign alone does not tell."""
        negative = self.lap_time < 0
        return negative & (self.last_lap_time == 0) if np.count_nonzero(negative) else negative

    def copy(self) -> Telemetry:
        return Telemetry(self.data.copy(), dict(self.extra))


COLUMN_COUNT = sum(field.width for field in FIELDS)

# Controls: pedals and clutch 0 to 1, gear -1 upwards, steer -1 (right) to 1, focus in degrees.
CONTROL_NAMES = ("accel", "brake", "gear", "steer", "clutch", "focus", "meta")
ACCEL, BRAKE, GEAR, STEER, CLUTCH, FOCUS, META = range(len(CONTROL_NAMES))
NO_FOCUS = 360.0


def make_controls(accel: float = 0, brake: float = 0, gear: float = 1, steer: float = 0, clutch: float = 0) -> Array:
    return np.array([accel, brake, gear, steer, clutch, NO_FOCUS, 0.0])


COUNTDOWN_CONTROLS = make_controls(accel=1)  # batch.c revs the engine in the same way
