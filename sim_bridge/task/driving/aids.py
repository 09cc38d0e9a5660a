"""Gearbox, clutch, ABS and traction control. They act on every tick, from SCR telemetry alone."""

import math
from collections.abc import Callable
from operator import attrgetter, methodcaller
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sim_bridge.arrays import Array, clipped, clipped_float
from sim_bridge.scr.client import PHYSICS_STEP
from sim_bridge.scr.telemetry import ACCEL, BRAKE, CLUTCH, GEAR, STEER, Telemetry, make_controls
from sim_bridge.task.car_spec import CarSpec
from sim_bridge.task.driving.interface import Interface

SHIFT_SPEEDS = np.array([50.0, 80.0, 110.0, 140.0, 170.0])  # km/h, as in gym_torcs
SHIFT_HYSTERESIS = 0.03
GEAR_SLOTS = 10
# TORCS passes on all the torque until the clutch is two thirds open, and cuts the throttle during a
# shift only if the clutch is closed.
LEAST_CLUTCH, MOST_CLUTCH = 0.02, 0.66

Numbers = Any  # a float for one car, or an array for several


class _Operations(NamedTuple):
    """The aids run on every tick, and for one car floats are far quicker than arrays. Both round alike."""

    unpack: Callable[[Array], Numbers]  # an array with a row per car, into its columns
    table: Callable[[Array], Any]  # for looking up by gear
    whole: Callable[[Numbers], Numbers]
    minimum: Callable[[Numbers, Numbers], Numbers]
    maximum: Callable[[Numbers, Numbers], Numbers]
    clip: Callable[[Numbers, float, float], Numbers]
    sqrt: Callable[[Numbers], Numbers]


def _only_row(rows: Array) -> Numbers:
    return rows.tolist()[0]


_ON_FLOATS = _Operations(_only_row, methodcaller("tolist"), int, min, max, clipped_float, math.sqrt)
_ON_ARRAYS = _Operations(
    attrgetter("T"), np.asarray, methodcaller("astype", int), np.minimum, np.maximum, clipped, np.sqrt
)


def _for_every_gear(table: ArrayLike) -> Array:
    return np.pad(table, (0, GEAR_SLOTS - np.size(table)), constant_values=np.inf)


class Aids:
    def __init__(self, interface: Interface, car: CarSpec, cars: int) -> None:
        self._interface, self._car = interface, car
        self._ops = _ON_FLOATS if cars == 1 else _ON_ARRAYS
        self._controls = np.tile(make_controls(), (cars, 1))
        self._driven = {"F": (0, 1), "R": (2, 3)}.get(car.driven, (0, 3))
        self._driven_radius = car.wheel_radii[0 if car.driven == "F" else 1]
        self._rolling_radius = sum(car.wheel_radii) / 8  # from the sum of the four wheels' spins to their mean speed
        top_speeds = car.rev_limit * self._driven_radius / np.array(car.ratios)
        shift_down = (1 - interface.shift_slip - SHIFT_HYSTERESIS) * top_speeds[:-1]
        # These three are indexed by gear; the last two hold road speeds in m/s.
        self._ratios = self._ops.table(np.array([0.0, *car.ratios]))
        self._shift_up = self._ops.table(np.array([0.0, *top_speeds[:-1], np.inf]))
        self._shift_down = self._ops.table(np.array([0.0, -np.inf, *shift_down]))

    def record(self) -> Array:
        """These aids as one numpy record, for native/aids.h."""
        interface, car = self._interface, self._car
        values: dict[str, Any] = {
            "steering_fade": interface.steering_fade,
            "crawl_speed": interface.crawl_speed,
            "traction_slip": interface.traction_slip,
            "brake_slip": interface.brake_slip,
            "shift_slip": interface.shift_slip,
            "shifts_by_speed": interface.gearbox == "speed",
            "slips_clutch": interface.clutch,
            "driven": self._driven,
            "driven_radius": self._driven_radius,
            "rolling_radius": self._rolling_radius,
            "clutch_gain": car.free_acceleration * PHYSICS_STEP,
            "peak_torque_revs": car.peak_torque_revs,
            "top_gear": len(car.ratios),
            "ratios": _for_every_gear(self._ratios),
            "shift_up": _for_every_gear(self._shift_up),
            "shift_down": _for_every_gear(self._shift_down),
            "shift_speeds": _for_every_gear(SHIFT_SPEEDS),
        }
        return np.array(tuple(values.values()), [(name, float, np.shape(value)) for name, value in values.items()])

    def controls(self, telemetry: Telemetry, wished: Array, manual_gear: Array | None = None) -> Array:
        """The returned array is reused by the next call."""
        interface, controls, ops = self._interface, self._controls, self._ops
        km_h, spin = ops.unpack(telemetry.speed_x), ops.unpack(telemetry.wheel_spin)
        steer, accel, brake = ops.unpack(wished)
        speed = km_h / 3.6
        driven_speed = (spin[self._driven[0]] + spin[self._driven[1]]) * (self._driven_radius / 2)
        if interface.steering_fade:
            fade = interface.steering_fade
            steer = steer * (fade / ops.clip(km_h, fade, 4 * fade))
        if interface.crawl_speed:
            accel = ops.maximum(accel, 0.5 * (km_h < interface.crawl_speed))
            brake = brake * (km_h >= interface.crawl_speed)
        reference = ops.maximum(speed, 15.0)  # slip means little at a walking pace
        if interface.traction_slip:
            spinning = (driven_speed - speed) / (reference * interface.traction_slip)  # 1 at the threshold
            accel = accel * ops.clip(2 - spinning, 0, 1)
        if interface.brake_slip:
            rolling = (spin[0] + spin[1] + spin[2] + spin[3]) * self._rolling_radius
            locking = (speed - rolling) / (reference * interface.brake_slip)
            brake = brake * ops.clip(2 - locking, 0.2, 1)
        gear = self._gear(ops.unpack(telemetry.gear), km_h, speed, driven_speed)
        controls[:, STEER], controls[:, ACCEL], controls[:, BRAKE] = steer, accel, brake
        controls[:, GEAR] = gear if manual_gear is None else manual_gear
        if interface.clutch:
            controls[:, CLUTCH] = self._clutch(driven_speed * self._ratios[gear] / self._driven_radius)
        return controls

    def _gear(self, engaged: Numbers, km_h: Numbers, speed: Numbers, driven_speed: Numbers) -> Numbers:
        ops, top = self._ops, len(self._car.ratios)
        if self._interface.gearbox == "speed":
            return ops.minimum(1 + SHIFT_SPEEDS.searchsorted(km_h), top)
        gear = ops.whole(ops.clip(engaged, 1, top))
        # Spinning wheels alone do not call for a higher gear.
        up = ops.minimum(driven_speed / 0.98, speed / (1 - self._interface.shift_slip)) > self._shift_up[gear]
        return gear + up - (speed < self._shift_down[gear])

    def _clutch(self, geared_revs: Numbers) -> Numbers:
        """Each physics step pulls the engine towards the wheels by (1 - clutch)^4, while its torque
        speeds it up. This opens the clutch so far that the two balance at peak torque."""
        ops, gain = self._ops, self._car.free_acceleration * PHYSICS_STEP
        shortfall = ops.maximum(self._car.peak_torque_revs - geared_revs, 0)
        return ops.clip(1 - ops.sqrt(ops.sqrt(gain / (gain + shortfall))), LEAST_CLUTCH, MOST_CLUTCH)
