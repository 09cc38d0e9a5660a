"""The speed that a point mass with downforce could carry along the racing line, braking just in time."""

import math
from dataclasses import dataclass

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.road.racing_line import Line, racing_line, smoothed
from sim_bridge.road.track_map import TrackMap

GRAVITY = 9.81
USUAL_FRICTION = 1.1  # of a road; a sketch tells none
TOP_SPEED = 100.0  # m/s
BRAKING_SHARE = 0.85  # of the grip; the wheels never all reach their limit together
SMOOTHING_PASSES = 4
DRAG = 5e-4  # m/s² per (m/s)²
CREST_REACH = 8.0  # metres each way over which the road's rise and fall is measured; springs absorb shorter bumps


def _blunted(values: Array) -> Array:
    """A car does not slide far in the few metres of a kink or a bump."""
    for _ in range(SMOOTHING_PASSES):
        values = smoothed(values)
    return values


@dataclass(frozen=True)
class Planner:
    grip: float  # the tyres' friction coefficient, which multiplies the road's
    downforce: float  # as a share of the car's weight, at 50 m/s

    def __call__(self, track: TrackMap) -> Array:
        """Per sample of the map: the line's metres to the left, angle and curvature, and the speed limit in m/s."""
        line = racing_line(track)
        columns = (line.leftward, line.angle, line.curvature, self._speed_limits(track, line))
        return np.stack([np.interp(track.distances, line.from_start, own, period=track.length) for own in columns], 1)

    def _speed_limits(self, track: TrackMap, line: Line) -> Array:
        friction, banking = (track.at(name, line.from_start) for name in ("friction", "banking"))
        grip = self.grip * np.where(friction > 0, friction, USUAL_FRICTION)
        behind, here, ahead = (track.at("z", line.from_start + metres) for metres in (-CREST_REACH, 0, CREST_REACH))
        climb, dip = (ahead - behind) / (2 * CREST_REACH), (behind - 2 * here + ahead) / CREST_REACH**2
        # Per unit of mass, the load on the tyres is GRAVITY + pressing v², and they must give bend v² - help sideways.
        curvature = _blunted(line.curvature)
        bend, inward_banking = np.abs(curvature), -np.sign(curvature) * banking
        pressing = self.downforce * GRAVITY / 50**2 + _blunted(dip) + inward_banking * bend
        help_ = GRAVITY * inward_banking
        cornering = (grip * GRAVITY + help_) / np.maximum(bend - grip * pressing, 1e-9)
        squares = np.minimum(cornering, TOP_SPEED**2).tolist()

        nodes = np.stack([grip, pressing, bend, help_, climb, line.lengths], 1).tolist()
        slowest = int(np.argmin(squares))
        for node in range(slowest - 1, slowest - len(nodes), -1):  # backwards, round the lap
            if (square := squares[node + 1]) >= squares[node]:
                continue
            own_grip, own_pressing, own_bend, own_help, own_climb, metres = nodes[node]
            whole, sideways = own_grip * max(GRAVITY + own_pressing * square, 0), max(own_bend * square - own_help, 0)
            braking = BRAKING_SHARE * math.sqrt(max(whole**2 - sideways**2, 0)) + DRAG * square + GRAVITY * own_climb
            squares[node] = min(squares[node], square + 2 * max(braking, 0) * metres)
        return np.sqrt(squares)
