"""Measures the road's bends and width from the range finders, while the car drives.

An extended Kalman filter holds the curvature of the cells around the car. Each ray that ends on the road's edge tells
how far the road has swung aside between the car and that point. The odometry tells how it has turned under the car,
also where the rays are blind. Distances are by distRaced.
"""

from collections.abc import Sequence

import numpy as np

from racer.navigation.odometry import gain_doubt, metres_gained
from racer.navigation.sketches import centre_line, lap_sketch
from sim_bridge.arrays import Array
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import Telemetry

# They meet a straight's edges at even steps. None is between -4 and 12 degrees, where it could crash a patched server.
MAPPING_ANGLES = tuple(map(float, (-90, -50, -30, -20, -14, -11, -8, -6.5, -5, -4, 12, 14, 17, 21, 26, 33, 43, 60, 90)))
CELL = 4.0  # metres
CELLS, CELLS_BEHIND = 36, 3  # in the filter
FIRST_CELL_AT = -200.0  # metres; the road behind the grid is taken to be straight
FARTHEST = 70.0  # metres of a ray that is used
RANGE_NOISE = 0.1  # the championship's, as a share of the reading
PERSISTENCE, CHANGE = 0.85, 0.012  # the prior: this share of a cell's curvature goes on, give or take so many 1/m
DOUBT = 3e-5  # 1/m per update, and per cell ahead; it lets the filter forget what it made of a distant bend
LARGEST_SURPRISE = 0.3  # of a ray's length
LOST, SURPRISE_RATE = 0.2, 0.3  # with this share of surprises, the road ahead is measured afresh
SIDES = np.array([1, -1])  # left and right
SURE_OF_SIDE = 0.6  # half widths that a ray's end may be in doubt, for it to be used
OUTLIER = 2.5  # standard deviations, beyond which a ray counts for less


class Mapper:
    def __init__(self, angles: Sequence[float]) -> None:
        self._angles = np.radians(angles)
        self._settled: list[float] = [0.0] * (round(-FIRST_CELL_AT / CELL) - CELLS_BEHIND)  # the cells left behind
        # The cells' curvatures, and last the half width.
        self._mean = np.append(np.zeros(CELLS), 6.0)
        self._covariance = np.diag(np.append(np.zeros(CELLS), 3.0**2))
        self._surprise = 0.0  # the recent share of rays that ended far from where they should
        self._before: Telemetry | None = None
        self._forget(0)

    def _forget(self, first: int) -> None:
        """Puts the cells from this one on back to the prior."""
        cells, ahead = np.arange(CELLS - first), slice(first, CELLS)
        self._mean[ahead] = self._covariance[ahead] = self._covariance[:, ahead] = 0
        self._covariance[ahead, ahead] = (
            CHANGE**2 / (1 - PERSISTENCE**2) * PERSISTENCE ** np.abs(cells[:, None] - cells)
        )
        self._surprise = 0.0

    @property
    def width(self) -> float:
        return 2 * float(self._mean[-1])

    def curvatures(self, start: float, cells: int) -> tuple[float, Array]:
        """Of so many cells from about this distance on, and where exactly they begin. The unseen road is straight."""
        first = max(0, int((start - FIRST_CELL_AT) / CELL))
        known = np.concatenate([self._settled[first:], self._mean[max(0, first - len(self._settled)) : -1]])[:cells]
        return FIRST_CELL_AT + first * CELL, np.concatenate([known, np.zeros(cells - len(known))])

    def whole_lap(self, line_at: float, length: float) -> TrackMap:
        """Once a lap has been driven. `line_at` is the distance of the first crossing."""
        start, curvatures = self.curvatures(CELL, int(length / CELL))
        places = start - line_at + CELL * (np.arange(len(curvatures)) + 0.5)
        return lap_sketch(places, curvatures, length, self.width)

    def take_over(self, track: TrackMap, line_at: float, until: float) -> None:
        """Replaces the road from the grid to this distance by that of a map, which has fitted so far."""
        first, end = int(-FIRST_CELL_AT / CELL), min(int((until - FIRST_CELL_AT) / CELL), len(self._settled))
        places = FIRST_CELL_AT + CELL * np.arange(first, end + 1) - line_at
        self._settled[first:end] = np.diff(track.at("heading", places)) / CELL

    def _shift(self) -> None:
        """Drops the first cell, and adds one after the last."""
        order = [*range(1, CELLS), CELLS - 1, CELLS]
        scale = np.ones(CELLS + 1)
        scale[CELLS - 1] = PERSISTENCE
        self._mean = self._mean[order] * scale
        self._covariance = self._covariance[np.ix_(order, order)] * np.outer(scale, scale)
        self._covariance[CELLS - 1, CELLS - 1] += CHANGE**2

    def update(self, state: Telemetry) -> None:
        while (car := (float(state.raced) - FIRST_CELL_AT) / CELL - len(self._settled)) >= CELLS_BEHIND + 1:
            self._settled.append(float(self._mean[0]))
            self._shift()
        before, self._before = self._before, state
        if before:
            self._feel(before, state, car)
        usable = state.ranges > 0
        if car >= 0 and usable.any():
            cells = np.arange(CELLS)
            self._covariance[cells, cells] += (DOUBT * cells) ** 2
            self._correct(*self._measure(state, car, usable))
            tightest = 1 / (self._mean[-1] + 2)  # a bend's inner edge has a radius too
            self._mean[:-1] = np.clip(self._mean[:-1], -tightest, tightest)
            if self._surprise > LOST:
                self._forget(int(car))

    def _feel(self, before: Telemetry, state: Telemetry, car: float) -> None:
        """Corrects the cells that the car has just passed by the odometry."""
        first, cells = car - float(state.raced - before.raced) / CELL, np.arange(CELLS)
        if first < 0 or (gained := metres_gained(before, state)) is None:
            return
        leftward = float(before.track_pos + state.track_pos) / 2 * self._mean[-1]
        passed = CELL * (np.clip(car - cells, 0, 1) - np.clip(first - cells, 0, 1))
        derivatives = np.append(leftward * passed, 0)[None]
        self._correct(derivatives @ self._mean - gained, derivatives, np.array([gain_doubt(before, state) ** 2]))

    def _measure(self, state: Telemetry, car: float, usable: Array) -> tuple[Array, Array, Array]:
        """Casts the rays on the estimated road. Per ray: how far sideways its measured end misses that road's edge, the
        miss's derivatives by the state, and its variance. `car` counts cells."""
        curvatures, half_width, nodes = self._mean[:-1], self._mean[-1], np.arange(CELLS + 1)
        points, headings = centre_line(curvatures, CELL)
        heading = np.interp(car, nodes, headings)
        origin = np.interp(car, nodes, points) + 1j * np.exp(1j * heading) * state.track_pos * half_width
        directions = np.exp(1j * (heading - state.angle - self._angles[usable]))

        # Both edges in each ray's own axes, as rays x sides x nodes. A ray leaves the road where one crosses its line.
        edges = (points + 1j * np.exp(1j * headings) * half_width * SIDES[:, None] - origin) / directions[:, None, None]
        before, steps = edges[..., :-1], np.diff(edges)
        shares = -before.imag / np.where(steps.imag == 0, np.nan, steps.imag)
        lengths = before.real + shares * steps.real
        lengths = np.where((shares >= 0) & (shares < 1) & (lengths > 0), lengths, np.inf).reshape(len(directions), -1)
        rays = np.flatnonzero(lengths.min(1) < FARTHEST)
        which_side, cell = np.divmod(lengths[rays].argmin(1), CELLS)
        expected, side, feet = lengths[rays].min(1), SIDES[which_side], cell + shares[rays, which_side, cell]

        backwards = np.exp(-1j * np.interp(feet, nodes, headings))
        slants, ends = (directions[rays] * backwards).imag, origin + expected * directions[rays]
        # More curvature in a cell between the car and the ray's end swings the road beyond that cell to the left.
        between = np.clip(feet[:, None] - nodes[:-1], 0, 1) - np.clip(car - nodes[:-1], 0, 1)
        levers = ((ends[:, None] - (points[:-1] + points[1:]) / 2) * backwards[:, None]).real
        by_width = state.track_pos * (np.exp(1j * heading) * backwards).real - side
        variances = (RANGE_NOISE * expected * slants) ** 2 + (0.1 + 0.005 * expected) ** 2
        # A ray that ends far from where it should has met another part of the edge, and tells only which way to move.
        surprises = state.ranges[usable][rays] / expected - 1
        self._surprise += SURPRISE_RATE * (np.mean([*(np.abs(surprises) > LARGEST_SURPRISE), 1]) - self._surprise)
        misses = np.clip(surprises, -LARGEST_SURPRISE, LARGEST_SURPRISE) * expected * slants
        return misses, np.column_stack([-CELL * between * levers, by_width]), variances

    def _correct(self, misses: Array, derivatives: Array, variances: Array) -> None:
        spread = derivatives @ self._covariance
        own = np.einsum("rs,rs->r", spread[:, :-1], derivatives[:, :-1])
        sure_of_side = own < (SURE_OF_SIDE * self._mean[-1]) ** 2
        misses, derivatives, spread = misses[sure_of_side], derivatives[sure_of_side], spread[sure_of_side]
        expected = spread @ derivatives.T
        variances = np.maximum(variances[sure_of_side], (misses / OUTLIER) ** 2 - expected.diagonal())
        gains = np.linalg.solve(expected + np.diag(variances), spread).T
        self._mean -= gains @ misses
        self._covariance -= gains @ spread
        self._covariance = (self._covariance + self._covariance.T) / 2
