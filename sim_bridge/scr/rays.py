"""Keeps a car's rays off the one place at which they crash a patched server.

On e-track-1 the server follows a ray for ever, and dies, if it meets the 90 degree turn at 984 m near the end of its
range and from the inside. Directions here are degrees from the road's axis, positive to the right.
"""

import math
from collections.abc import Sequence

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.scr.telemetry import STEER, Telemetry

FATAL_TRACK_LENGTH = 3243.64  # metres
FATAL_PLACES = (783.5, 797.0)
FATAL_PLACES_BEHIND = (2730.0, 2760.0)  # for rays that point back along the road
FATAL_TRACK_HALF_WIDTH = 7.5
STRAIGHT_BEGINS = 728.0

# For a driver that does not learn from its range finders. No ray is near the fatal ones while the car points ahead.
SAFE_ANGLES = tuple(map(float, (-90, -60, -45, -30, -19, -12, -9, -7, -6, -5, 15, 15, 15, 15, 19, 30, 45, 60, 90)))

FOCUS_LEAD = 60.0  # metres; enough for a reply that comes 25 ticks late
SWERVE_SECONDS, SHORTEST_SWERVE = 0.9, 12.0  # before the fatal places; metres
AMPLE_CLEARANCE = 2.0  # degrees; with this much the driver keeps the wheel
ENOUGH_CLEARANCE = 1.0  # to aim for
HEADINGS_TRIED, CORRECTIONS = np.linspace(-8, 8, 161), np.array([0, -0.05, 0.05])
COST_OF_TURNING = 0.08  # degrees of clearance per degree
ROAD_USED = 0.85  # half widths
COST_OF_LEAVING = 3.0  # degrees of clearance per half width beyond that
STRAIGHTENING_SECONDS = 0.4
STEER_GAIN, STEER_DAMPING = 4.0, 0.25  # per radian, and per radian a second
STEER_PER_CURVATURE = 7.0  # a car's wheelbase over its steering lock


def has_fatal_place(length: float) -> bool:
    return abs(length - FATAL_TRACK_LENGTH) < 0.1


def fatal_directions(track_pos: Array | float) -> tuple[Array | float, Array | float]:
    """The least and the greatest, for a car at the fatal places."""
    return 2.0 + 2.15 * track_pos, 3.0 + 3.12 * track_pos


def focus_is_risky(state: Telemetry) -> bool:
    """The server casts the focus rays on every tick, and straight ahead if none are asked for."""
    place = float(state.from_start)
    return any(start - FOCUS_LEAD < place < end + 5 for start, end in (FATAL_PLACES, FATAL_PLACES_BEHIND))


def focus_across_the_road(state: Telemetry) -> int:
    return round(-math.degrees(state.angle) % 180 - 90)


class Swerve:
    """Turns the car so that the fatal directions lie in a gap between its rays while it passes the fatal places."""

    def __init__(self, angles: Sequence[float]) -> None:
        self._angles = np.array(angles)
        self._heading: float | None = None  # degrees, while we steer
        self._last_angle = 0.0

    def _clearance(self, state: Telemetry, headings: Array) -> Array:
        """Degrees from the nearest ray, if the car kept each heading; less if that leads off the road."""
        room_to_straighten = FATAL_PLACES[1] + STRAIGHTENING_SECONDS * float(state.speed_x) / 3.6
        ahead = np.maximum(np.array([*FATAL_PLACES, room_to_straighten])[:, None] - float(state.from_start), 0)
        track_pos = float(state.track_pos) - ahead * np.tan(np.radians(headings)) / FATAL_TRACK_HALF_WIDTH
        least, greatest = fatal_directions(track_pos[:2].mean(0))
        rays = self._angles[:, None] + headings
        clearance = np.maximum(least - rays, rays - greatest).min(0)
        return clearance - COST_OF_LEAVING * np.maximum(np.abs(track_pos[2]) - ROAD_USED, 0)

    def _best_heading(self, state: Telemetry) -> float:
        """Once it has chosen a gap it keeps to it, since there is no time to reach another."""
        if self._heading is None:
            clearance = np.minimum(self._clearance(state, HEADINGS_TRIED), ENOUGH_CLEARANCE)
            turns = np.abs(HEADINGS_TRIED - math.degrees(state.angle))
            return float(HEADINGS_TRIED[np.argmax(clearance - COST_OF_TURNING * turns)])
        nearby = self._heading + CORRECTIONS
        return float(nearby[np.argmax(self._clearance(state, nearby))])

    def steered(self, state: Telemetry, controls: Array) -> Array:
        place, speed, angle = float(state.from_start), float(state.speed_x) / 3.6, float(state.angle)
        turning, self._last_angle = (angle - self._last_angle) / float(state.tick), angle
        begins = max(STRAIGHT_BEGINS, FATAL_PLACES[0] - max(SHORTEST_SWERVE, SWERVE_SECONDS * speed))
        if not (begins < place < FATAL_PLACES[1] and speed > 1 and abs(angle) < math.radians(20)):
            self._heading = None
            return controls
        if self._heading is None and self._clearance(state, np.degrees([angle]))[0] >= AMPLE_CLEARANCE:
            return controls
        self._heading = self._best_heading(state)
        gain = min(STEER_GAIN, STEER_PER_CURVATURE / (speed * float(state.tick)))  # or a slow server would overshoot
        steer = gain * (angle - math.radians(self._heading) + STEER_DAMPING / STEER_GAIN * turning)
        controls = controls.copy()
        controls[STEER] = np.clip(steer, -1, 1)
        return controls
