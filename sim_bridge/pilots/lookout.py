"""Tells a recovering car when to wait for other cars, from the opponent sensors."""

import numpy as np

from sim_bridge.road.corridor import HALF_LENGTH
from sim_bridge.scr.sectors import CONTACT_DISTANCE, SECTOR_BEARINGS
from sim_bridge.scr.telemetry import Telemetry

LOOK_BACK = 150.0  # metres
NOTICE_NEEDED = 4.5  # seconds before a car arrives, in which there is no time to get going
LEAST_APPROACH = 6.0  # m/s; a slower car can stop or steer round
LONGEST_WAIT = 10.0  # seconds at a time
PASSING_REACH, PASSING_GAP = 20.0, 3.2  # metres ahead and aside, from centre to centre
CLEARLY_ASIDE = 2.0  # metres; a car that is more in line is passed on the side with more road
LEAST_SWERVE_LENGTH, USUAL_HALF_WIDTH = 4.0, 6.0  # metres


class Lookout:
    def __init__(self) -> None:
        self._distance, self._approach = LOOK_BACK, 0.0  # of the nearest car that is coming along the road
        self._waited = 0.0

    def follow(self, state: Telemetry) -> None:
        """Call it on every tick of a recovery."""
        up_the_road = np.cos(SECTOR_BEARINGS - state.angle) < 0.1
        distance, tick = float(np.fmin(state.opponents[up_the_road].min(), LOOK_BACK)), float(state.tick)
        error = distance - (self._distance - self._approach * tick)
        if abs(error) > 3 + 0.1 * distance:  # another car, which is taken to be as quick as the last
            self._distance = distance
        else:
            self._distance = distance - 0.8 * error
            self._approach -= 0.02 * error / max(tick, 0.02)

    def must_wait(self, state: Telemetry) -> bool:
        """A car that stands still is the easiest to miss."""
        arriving = self._approach > LEAST_APPROACH and self._distance < NOTICE_NEEDED * self._approach
        self._waited = self._waited + float(state.tick) if arriving else 0.0
        return arriving and self._distance < LOOK_BACK - 10 and self._waited < LONGEST_WAIT


def is_blocked(state: Telemetry, reversing: bool) -> bool:
    """Whether a car stands right in the way."""
    in_the_way = np.cos(SECTOR_BEARINGS) * (-1 if reversing else 1) > 0.9
    return bool(state.opponents[in_the_way].min() < CONTACT_DISTANCE)


def course_past_a_car(state: Telemetry) -> float | None:
    """From the nose to a point beside the car that stands next on the road, positive to the left. None without one."""
    directions = SECTOR_BEARINGS - float(state.angle)  # to the left of the road's own
    along, leftward = state.opponents * np.cos(directions), state.opponents * np.sin(directions)
    in_the_way = (along > 0) & (along < PASSING_REACH) & (np.abs(leftward) < PASSING_GAP + 1)
    if not in_the_way.any():
        return None
    sector = np.where(in_the_way, along, np.inf).argmin()
    its_track_pos = float(state.track_pos) + leftward[sector] / USUAL_HALF_WIDTH
    side = -np.sign(leftward[sector]) if abs(leftward[sector]) > CLEARLY_ASIDE else -np.sign(its_track_pos) or 1
    way = max(along[sector] - 2 * HALF_LENGTH, LEAST_SWERVE_LENGTH)
    return float(state.angle + np.arctan2(leftward[sector] + side * PASSING_GAP, way))
