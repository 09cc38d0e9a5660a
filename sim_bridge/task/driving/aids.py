"""Gearbox, clutch, ABS and traction control. They act on every tick, from SCR telemetry alone."""

from typing import Any

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.scr.telemetry import ACCEL, BRAKE, CLUTCH, GEAR, STEER, Telemetry, make_controls
from sim_bridge.task.car_spec import CarSpec
from sim_bridge.task.driving.interface import Interface

SHIFT_SPEEDS = np.array([50.0, 80.0, 110.0, 140.0, 170.0])  # km/h, as in gym_torcs
SHIFT_HYSTERESIS = 0.03
PHYSICS_STEP = 0.002
GEAR_SLOTS = 10
# TORCS passes on all the torque until the clutch is two thirds open, and cuts the throttle during a
# shift only if the clutch is closed.
LEAST_CLUTCH, MOST_CLUTCH = 0.02, 0.66


def _between(values: Array, low: float, high: float) -> Array:
    return np.minimum(np.maximum(values, low), high)  # several times quicker than np.clip on short arrays


def _for_every_gear(table: Array) -> Array:
    return np.pad(table, (0, GEAR_SLOTS - len(table)), constant_values=np.inf)


class Aids:
    def __init__(self, interface: Interface, car: CarSpec, cars: int) -> None:
        self._interface, self._car = interface, car
        self._controls = np.tile(make_controls(), (cars, 1))
        self._driven = {"F": (0, 1), "R": (2, 3)}.get(car.driven, (0, 3))
        self._driven_radius = car.wheel_radii[0 if car.driven == "F" else 1]
        # These three are indexed by gear; the last two hold road speeds in m/s.
        self._ratios = np.array([0.0, *car.ratios])
        top_speeds = car.rev_limit * self._driven_radius / self._ratios[1:]
        self._shift_up = np.array([0.0, *top_speeds[:-1], np.inf])
        self._shift_down = np.array([0.0, -np.inf, *((1 - interface.shift_slip - SHIFT_HYSTERESIS) * top_speeds[:-1])])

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
            "rolling_radius": sum(car.wheel_radii) / 8,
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
        interface, controls = self._interface, self._controls
        km_h, spin = telemetry.speed_x, telemetry.wheel_spin
        speed = km_h / 3.6
        driven_speed = (spin[:, self._driven[0]] + spin[:, self._driven[1]]) * (self._driven_radius / 2)
        steer, accel, brake = wished[:, 0], wished[:, 1], wished[:, 2]
        if interface.steering_fade:
            fade = interface.steering_fade
            steer = steer * (fade / _between(km_h, fade, 4 * fade))
        if interface.crawl_speed:
            crawling = km_h < interface.crawl_speed
            accel, brake = np.maximum(accel, 0.5 * crawling), brake * ~crawling
        reference = np.maximum(speed, 15.0)  # slip means little at a walking pace
        if interface.traction_slip:
            spinning = (driven_speed - speed) / (reference * interface.traction_slip)  # 1 at the threshold
            accel = accel * _between(2 - spinning, 0, 1)
        if interface.brake_slip:
            rolling = (spin[:, 0] + spin[:, 1] + spin[:, 2] + spin[:, 3]) * (sum(self._car.wheel_radii) / 8)
            locking = (speed - rolling) / (reference * interface.brake_slip)
            brake = brake * _between(2 - locking, 0.2, 1)
        gear = self._gear(telemetry, speed, driven_speed)
        controls[:, STEER], controls[:, ACCEL], controls[:, BRAKE], controls[:, GEAR] = steer, accel, brake, gear
        if interface.clutch:
            controls[:, CLUTCH] = self._clutch(driven_speed * self._ratios[gear] / self._driven_radius)
        if manual_gear is not None:
            controls[:, GEAR] = manual_gear
        return controls

    def _gear(self, telemetry: Telemetry, speed: Array, driven_speed: Array) -> Array:
        top = len(self._car.ratios)
        if self._interface.gearbox == "speed":
            return np.minimum(1 + np.searchsorted(SHIFT_SPEEDS, telemetry.speed_x), top)
        gear = _between(telemetry.gear, 1, top).astype(int)
        # Spinning wheels alone do not call for a higher gear.
        up = np.minimum(driven_speed / 0.98, speed / (1 - self._interface.shift_slip)) > self._shift_up[gear]
        return gear + up - (speed < self._shift_down[gear])

    def _clutch(self, geared_revs: Array) -> Array:
        """Each physics step pulls the engine towards the wheels by (1 - clutch)^4, while its torque
        speeds it up. This opens the clutch so far that the two balance at peak torque."""
        gain = self._car.free_acceleration * PHYSICS_STEP
        shortfall = np.maximum(self._car.peak_torque_revs - geared_revs, 0)
        return _between(1 - np.sqrt(np.sqrt(gain / (gain + shortfall))), LEAST_CLUTCH, MOST_CLUTCH)
