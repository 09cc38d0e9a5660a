"""The speed that a point mass with downforce could carry along the racing line, braking just in time."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.road.racing_line import Line, racing_line, smoothed
from sim_bridge.road.track_map import TrackMap

GRAVITY = 9.81
USUAL_FRICTION = 1.1  # of a road; a sketch tells none
TOP_SPEED = 100.0  # m/s
BRAKING_SHARE = 0.85  # of the grip; the wheels never all reach their limit together
SMOOTHING_PASSES = 4
TRACTION_SHARE = 0.55  # of the grip; only two wheels drive
LEAST_PLANNED_SPEED = 12.0  # m/s
DRAG = 5e-4  # m/s² per (m/s)²
CREST_REACH = 8.0  # metres each way over which the road's rise and fall is measured; springs absorb shorter bumps
MOST_LIFT = 1.3  # times the car's weight; so little more than 1 is only a hop
AIRBORNE_DOWNFORCE = 0.4  # the share that is left as the car rises, and its floor ceases to pull it down


class _Node(NamedTuple):
    """A place on the line. Per unit of mass, the tyres carry GRAVITY + load v², and give bend v² - lean sideways."""

    grip: float
    load: float
    bend: float
    lean: float  # m/s² that the banking gives
    climb: float
    metres: float  # to the next

    def spare_grip(self, square: float) -> float:
        """The m/s² that cornering at this squared speed leaves for braking or driving: the friction circle."""
        whole, sideways = self.grip * max(GRAVITY + self.load * square, 0), max(self.bend * square - self.lean, 0)
        return math.sqrt(max(whole**2 - sideways**2, 0))


def _blunted(values: Array) -> Array:
    """A car does not slide far in the few metres of a kink or a bump."""
    for _ in range(SMOOTHING_PASSES):
        values = smoothed(values)
    return values


def _line_height(track: TrackMap, from_start: Array) -> Array:
    """Where the banking changes, the road's edge has crests that its centre has not."""
    line = racing_line(track)
    leftward = np.interp(from_start, line.from_start, line.leftward, period=track.length)
    return track.at("z", from_start) + leftward * track.at("banking", from_start)


def climb_and_dip(track: TrackMap, from_start: Array) -> tuple[Array, Array]:
    """The racing line's slope, and its vertical curvature, which is negative on a crest."""
    behind, here, ahead = (_line_height(track, from_start + metres) for metres in (-CREST_REACH, 0, CREST_REACH))
    return (ahead - behind) / (2 * CREST_REACH), (behind - 2 * here + ahead) / CREST_REACH**2


@dataclass(frozen=True)
class Planner:
    grip: float  # the tyres' friction coefficient, which multiplies the road's
    downforce: float  # as a share of the car's weight, at 50 m/s
    power: float  # W/kg

    def __call__(self, track: TrackMap) -> Array:
        """Per sample of the map: the line's metres to the left, angle and curvature, the speed limit in m/s, and the
        planned speed, which is as near to that limit as the car can accelerate."""
        line = racing_line(track)
        nodes = self._nodes(track, line)
        squares = np.minimum(_cornering_squares(nodes), self._flying_squares(track, line))
        limits = _after_braking(nodes, squares.tolist())
        planned = np.maximum(np.sqrt(self._after_accelerating(nodes, limits)), LEAST_PLANNED_SPEED)
        columns = (line.leftward, line.angle, line.curvature, np.sqrt(limits), planned)
        return np.stack([np.interp(track.distances, line.from_start, own, period=track.length) for own in columns], 1)

    def grip_at(self, speed: Array) -> Array:
        """The m/s² that the tyres give on a level road, at this speed in m/s."""
        return self.grip * GRAVITY * (1 + self.downforce * (speed / 50) ** 2)

    def _nodes(self, track: TrackMap, line: Line) -> list[_Node]:
        friction, banking = (track.at(name, line.from_start) for name in ("friction", "banking"))
        grip = self.grip * np.where(friction > 0, friction, USUAL_FRICTION)
        climb, dip = climb_and_dip(track, line.from_start)
        curvature = _blunted(line.curvature)
        bend, inward_banking = np.abs(curvature), -np.sign(curvature) * banking
        load = self.downforce * GRAVITY / 50**2 + _blunted(dip) + inward_banking * bend
        rows = np.stack([grip, load, bend, GRAVITY * inward_banking, climb, line.lengths], 1)
        return list(map(_Node._make, rows.tolist()))

    def _flying_squares(self, track: TrackMap, line: Line) -> Array:
        """The squared speeds above which a crest throws the car, which may then spin as it lands."""
        _, dip = climb_and_dip(track, line.from_start)
        lift = -dip - AIRBORNE_DOWNFORCE * self.downforce * GRAVITY / 50**2
        return MOST_LIFT * GRAVITY / np.maximum(lift, 1e-9)

    def _after_accelerating(self, nodes: list[_Node], limits: list[float]) -> list[float]:
        """The forward pass, on squared speeds."""
        squares, slowest = list(limits), int(np.argmin(limits))
        for index in range(slowest + 1 - len(nodes), slowest):
            node, square = nodes[index], max(squares[index - 1], LEAST_PLANNED_SPEED**2)
            driving = min(TRACTION_SHARE * node.spare_grip(square), self.power / math.sqrt(square))
            acceleration = max(driving - DRAG * square - GRAVITY * node.climb, 0)
            squares[index] = min(squares[index], square + 2 * acceleration * node.metres)
        return squares


def _cornering_squares(nodes: list[_Node]) -> list[float]:
    """The squared speeds at which each bend takes all the grip."""
    return [
        min((node.grip * GRAVITY + node.lean) / max(node.bend - node.grip * node.load, 1e-9), TOP_SPEED**2)
        for node in nodes
    ]


def _after_braking(nodes: list[_Node], limits: list[float]) -> list[float]:
    """The backward pass, on squared speeds."""
    squares, slowest = list(limits), int(np.argmin(limits))
    for index in range(slowest - 1, slowest - len(nodes), -1):
        node, square = nodes[index], squares[index + 1]
        if square < squares[index]:
            braking = BRAKING_SHARE * node.spare_grip(square) + DRAG * square + GRAVITY * node.climb
            squares[index] = min(squares[index], square + 2 * max(braking, 0) * node.metres)
    return squares
