"""What the car would measure if it were on a given map, within that map's accuracy."""

from typing import NamedTuple

import numpy as np

from racer.navigation.sketches import SKETCH_NAME, centre_line
from sim_bridge.arrays import Array
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import Telemetry

LONGEST_READING = 200.0  # metres
ROAD_BEHIND, ROAD_AHEAD = 30.0, 230.0  # metres along the road in which a ray may end
MOST_DOUBT = 0.9  # half widths


class Accuracy(NamedTuple):
    """How far a map's edges may be from the true ones, as seen from the car."""

    beside: float  # metres
    per_metre: float  # more, for each metre along the road


SURVEYED, SKETCHED = Accuracy(0.05, 0.001), Accuracy(0.35, 0.045)


class MapView:
    def __init__(self, track: TrackMap) -> None:
        self._accuracy = SKETCHED if track.name == SKETCH_NAME else SURVEYED
        self._spacing = track.length / len(track.samples)
        self._behind, self._ahead = (int(metres / self._spacing) for metres in (ROAD_BEHIND, ROAD_AHEAD))
        places = self._spacing * np.arange(-self._behind, len(track.samples) + self._ahead + 2)
        # From the headings alone, since the range finders do not see the gap where a lap fails to close.
        curvatures = np.diff(track.at("heading", places)) / self._spacing
        self._points, self._headings = centre_line(curvatures, self._spacing)
        self._lefts, self._half_widths = 1j * np.exp(1j * self._headings), track.at("width", places) / 2
        # Where a bend begins between two samples, the heading between them is not known exactly.
        self._heading_doubts = np.abs(np.diff(curvatures, prepend=0, append=0)) * self._spacing / 2

    def turning(self, places: Array) -> tuple[Array, float]:
        """The radians to the left from each of these places to the next, and the doubt in their sum."""
        samples = places / self._spacing + self._behind
        nodes = np.arange(int(samples[0]), int(samples[-1]) + 2)
        at_both_ends = self._heading_doubts[nodes[:2]].max() + self._heading_doubts[nodes[-2:]].max()
        return np.diff(np.interp(samples, nodes, self._headings[nodes])), self._accuracy.per_metre + at_both_ends

    def ranges(self, state: Telemetry, angles: Array, readings: Array) -> Array | None:
        """The least and the most metres for the ray at each of these angles, in radians: as on the narrowest and the
        widest road that the map allows. None if the car may be beside that road.

        In a turn of one long segment, a patched server's ray passes through the inner edge and ends at the outer one.
        A ray whose reading is nearer to that gets those bounds."""
        sample, share = divmod(float(state.from_start) / self._spacing, 1)
        car = int(sample) + self._behind
        seen, here = slice(car - self._behind, car + self._ahead), slice(car, car + 2)
        half_width, weights = self._half_widths[car], np.array([1 - share, share])
        if (1 - abs(state.track_pos)) * half_width < 2 * self._accuracy.beside:
            return None
        heading = self._headings[here] @ weights
        origin = self._points[here] @ weights + 1j * np.exp(1j * heading) * state.track_pos * half_width

        metres_away = np.abs(np.arange(-self._behind, self._ahead) - share) * self._spacing
        per_metre = self._accuracy.per_metre + self._heading_doubts[here].max()
        doubts = np.minimum(self._accuracy.beside + per_metre * metres_away, MOST_DOUBT * half_width)
        narrow, wide = self._half_widths[seen] - doubts, self._half_widths[seen] + doubts
        edges = self._points[seen] - origin + self._lefts[seen] * np.array([narrow, -narrow, wide, -wide])

        # In a ray's own axes, it meets an edge where that edge's imaginary part changes sign.
        in_rays_axes = edges[:, None] * np.exp(1j * (state.angle + angles - heading))[:, None]
        on_the_left = in_rays_axes.imag > 0
        crosses = on_the_left[..., 1:] != on_the_left[..., :-1]
        edge, ray, node = np.unravel_index(np.flatnonzero(crosses), crosses.shape)
        start, end = in_rays_axes[edge, ray, node], in_rays_axes[edge, ray, node + 1]
        lengths = (start.real * end.imag - end.real * start.imag) / (end.imag - start.imag)
        # A ray ends at its first meeting along the road. A nearer one may be on a bridge over it.
        bounds = np.full((2, len(angles)), LONGEST_READING)
        first_last = np.argsort(-metres_away[node], kind="stable")
        meetings = first_last[lengths[first_last] > 0]
        bounds[edge[meetings] // 2, ray[meetings]] = lengths[meetings]  # of several for one ray, the last stays
        by_edge = np.zeros((len(edges), len(angles)))
        by_edge[edge[meetings], ray[meetings]] = lengths[meetings]
        through = by_edge.reshape(2, 2, -1).max(1)
        has_passed = (through > bounds).all(0) & (readings**2 > through.mean(0) * bounds.mean(0))
        return np.minimum(np.where(has_passed, through, bounds), LONGEST_READING)
