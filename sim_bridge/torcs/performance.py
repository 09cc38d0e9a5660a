"""A car's grip, downforce and power, from its definition with the stock set-up."""

import math
from typing import NamedTuple

from sim_bridge.road.speed_limits import GRAVITY
from sim_bridge.torcs.car_file import Place, car_definition, parameters
from sim_bridge.torcs.install import Installation
from sim_bridge.torcs.units import in_si

WHEELS = ("Front Right Wheel", "Front Left Wheel", "Rear Right Wheel", "Rear Left Wheel")
WING_LIFT = 4 * 1.23  # TORCS's newtons per square metre of wing and (m/s)², times the sine of its angle
USUAL_FUEL = 50.0  # kg


class Performance(NamedTuple):
    tyre_friction: float
    downforce: float  # as a share of the car's weight, at 50 m/s
    power: float  # W/kg


def stock_numbers(torcs: Installation, car: str) -> dict[Place, float]:
    return {place: in_si(item) for place, item in parameters(car_definition(torcs, car)) if item.tag == "attnum"}


def peak_watts(numbers: dict[Place, float]) -> float:
    curve = [(numbers[(*place[:-1], "rpm")], torque) for place, torque in numbers.items() if place[-1] == "Tq"]
    return max(revs * torque for revs, torque in curve if revs <= numbers["Engine", "revs limiter"])


def _lift(numbers: dict[Place, float]) -> float:
    """Newtons of downforce per (m/s)². The floor gives the more, the lower the car lies."""
    heights = sum(numbers.get((wheel, "ride height"), 0.2) for wheel in WHEELS)
    floor = sum(numbers.get(("Aerodynamics", f"{end} Clift"), 0) for end in ("front", "rear"))
    wings = sum(
        numbers.get((wing, "area"), 0) * math.sin(numbers.get((wing, "angle"), 0))
        for wing in ("Front Wing", "Rear Wing")
    )
    return 3 * math.exp(-3 * (1.5 * heights) ** 4) * floor + WING_LIFT * wings


def performance_of(torcs: Installation, car: str) -> Performance:
    numbers = stock_numbers(torcs, car)
    mass = numbers["Car", "mass"] + USUAL_FUEL
    friction = min(numbers.get((wheel, "mu"), 1.0) for wheel in WHEELS)
    return Performance(friction, _lift(numbers) * 50**2 / (mass * GRAVITY), peak_watts(numbers) / mass)
