"""The smoothest line round a track: its curvature changes evenly wherever it does not touch the road's edge.

That is a least-squares problem with bounds, solved by ADMM. A lap is periodic, so each solve is a division in
Fourier space. Only the map's headings are used, so the lap need not close.
"""

from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.road.corridor import side_limits
from sim_bridge.road.track_map import TrackMap

NODE_SPACING = 5.0  # metres, roughly
EDGE_ROOM = 1.2  # metres from the car's centre to the road's edge
WALL_ROOM = 1.0  # metres from its side to a wall
# ADMM settles waves of about one length at a time, so it goes from long ones to short ones.
WAVELENGTHS = (300, 200, 140, 100, 70, 50)  # metres
ITERATIONS = 20  # for each
PIECE, OVERHEAD = 10_000, 400  # work, counted in nodes: about 2 ms of it, and an iteration's fixed part


class Line(NamedTuple):
    """At evenly spaced nodes along the centre line."""

    from_start: Array
    leftward: Array  # metres from the centre line
    angle: Array  # rad to the left of the road's heading
    curvature: Array
    lengths: Array  # metres along the line to the next node


_LINES: WeakKeyDictionary[TrackMap, Line] = WeakKeyDictionary()


def next_of(values: Array) -> Array:
    return np.concatenate([values[1:], values[:1]])  # several times quicker than np.roll


def previous_of(values: Array) -> Array:
    return np.concatenate([values[-1:], values[:-1]])


def smoothed(values: Array) -> Array:
    return (previous_of(values) + 2 * values + next_of(values)) / 4


def _line_through(from_start: Array, leftward: Array, turns: Array) -> Line:
    """`turns` are the road's, from each node to the next."""
    following = next_of(leftward)
    forwards, sideways = from_start[1] - turns * (leftward + following) / 2, following - leftward
    angles, lengths = np.arctan2(sideways, forwards), np.hypot(sideways, forwards)
    line_turns = previous_of(turns / 2 - angles) + turns / 2 + angles
    curvature = 2 * line_turns / (previous_of(lengths) + lengths)
    return Line(from_start, leftward, (previous_of(angles) + angles) / 2, curvature, lengths)


def _bounds(track: TrackMap, from_start: Array) -> tuple[Array, Array]:
    """The least and the most metres to the left."""
    road = track.column("width") / 2 - EDGE_ROOM
    left, right = (np.minimum(road, wall - WALL_ROOM) for wall in side_limits(track).T[:2])
    return -np.interp(from_start, track.distances, right), np.interp(from_start, track.distances, left)


def find_line(track: TrackMap, iterations: int = ITERATIONS) -> Iterator[None]:
    """Does the work of `racing_line` in pieces, so that it can be spread over ticks."""
    if track in _LINES:
        return
    nodes = 32 * int(np.ceil(track.length / NODE_SPACING / 32))  # the FFT is slow for prime sizes
    from_start, spacing = np.linspace(0, track.length, nodes, endpoint=False, retstep=True)
    turns = track.at("heading", from_start + spacing) - track.at("heading", from_start)
    lowest, highest = _bounds(track, from_start)
    # How each wave in the line's offset changes its curvature: the second derivative.
    bending = -((2 * np.sin(np.pi * np.fft.rfftfreq(nodes)) / spacing) ** 2)
    leftward, edge_forces = np.zeros(nodes), np.zeros(nodes)
    per_piece = max(1, PIECE // (nodes + OVERHEAD))
    for done, wavelength in enumerate(np.repeat(WAVELENGTHS, iterations), 1):
        penalty = (2 * np.pi / wavelength) ** 4
        curvature = _line_through(from_start, leftward, turns).curvature
        gradient = bending * np.fft.rfft(curvature) + np.fft.rfft(edge_forces)
        unbounded = leftward - np.fft.irfft(gradient / (bending**2 + penalty), nodes)
        leftward = np.minimum(np.maximum(unbounded + edge_forces / penalty, lowest), highest)
        edge_forces += penalty * (unbounded - leftward)
        if done % per_piece == 0:
            yield
    _LINES[track] = _line_through(from_start, smoothed(leftward), turns)  # a jagged wall would show in it


def racing_line(track: TrackMap) -> Line:
    for _ in find_line(track):
        pass
    return _LINES[track]
