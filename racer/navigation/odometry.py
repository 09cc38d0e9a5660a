"""Feels the road's bends without the range finders, which are blind beside it. Fast cars lap an oval there.

distFromStart counts along the centre line. So a car that is y metres to the left of it gains y metres on its own
speedometer for each radian that the road turns left.
"""

import numpy as np

from sim_bridge.scr.sectors import CONTACT_DISTANCE
from sim_bridge.scr.telemetry import Telemetry

FARTHEST_ASIDE = 1.6  # |trackPos|
MOST_ASKEW = 0.6  # radians
LONGEST_STEP = 0.15  # seconds over which the speed changes evenly
SPEEDOMETER_DOUBT = 0.004  # as a share of the distance


def rounding_of(from_start: float) -> float:
    """SCR prints six digits."""
    return 0.05 if from_start >= 10_000 else 0.005


def _speed_along(state: Telemetry) -> float:
    """In m/s, in the road's direction."""
    return float(state.speed_x * np.cos(state.angle) + state.speed_y * np.sin(state.angle)) / 3.6


def metres_gained(before: Telemetry, after: Telemetry) -> float | None:
    """By distFromStart on the speedometer. None where that tells nothing, or where a contact may have moved the car."""
    seconds, advance = float(after.lap_time - before.lap_time), float(after.from_start - before.from_start)
    is_on_course = abs(after.track_pos) < FARTHEST_ASIDE and abs(after.angle) < MOST_ASKEW
    if not (is_on_course and 0 < seconds < LONGEST_STEP and advance > 0):
        return None
    if after.damage > before.damage or after.opponents.min() < CONTACT_DISTANCE:
        return None
    return advance - seconds * (_speed_along(before) + _speed_along(after)) / 2


def gain_doubt(before: Telemetry, after: Telemetry) -> float:
    """The standard deviation of the metres gained between two states."""
    advance = float(after.from_start - before.from_start)
    return SPEEDOMETER_DOUBT * advance + 2 * rounding_of(float(after.from_start))
