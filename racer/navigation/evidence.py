"""How likely the car's readings are on a given map. All weights are natural logarithms."""

import math

import numpy as np

from racer.navigation.odometry import rounding_of
from sim_bridge.arrays import Array
from sim_bridge.road.track_map import TrackMap

LONGEST_GRID, USUAL_GRID = 500.0, 100.0  # metres behind the line
GRID_STEP = 0.5  # metres; people space their grids by round numbers
ROUND_GRID_ODDS = 8.0
SETTLING = 0.02  # metres that a car may move as it is set down

# The ways in which a ray's reading may differ from the map's, beyond the noise: the share of the rays that do, and
# by what share of their length, on average and give or take.
STRAY_RAYS = (0.002, 0.0, 0.5)  # even on the right map
ANOTHER_ROAD = (
    (0.15, 0.0, 0.5),  # another bend in the distance
    (0.6, 0.0, 0.12),  # a slightly different bend here
    (0.99, 0.04, 0.01),  # a wider road
    (0.99, -0.04, 0.01),  # a narrower one
)
LEAST_SPREAD = 0.004  # of a reading, as a share of it
SPREAD_PER_MEDIAN_BEND = 0.64  # for the second differences of normal numbers, with 5% in hand

STRAY_GAINS = 0.005  # the share of stretches over which the odometry errs, even on the right map
ANOTHER_TURN = 0.05  # radians by which another road turns otherwise over a stretch, give or take

SMOOTH_REACH = 4  # samples each way
UNEVEN = 1e-4  # metres
SURFACE_ODDS = 4.0  # that a car shakes on an uneven road, and does not on a smooth one


def grid_weight(from_start: float, track: TrackMap) -> float:
    """For a car that starts at this distFromStart, which is the lap's length less its distance to the line."""
    behind, slack = track.length - from_start, SETTLING + rounding_of(from_start)
    if not -slack <= behind <= LONGEST_GRID:
        return -math.inf
    is_round = abs(math.remainder(behind, GRID_STEP)) < slack
    return is_round * math.log(ROUND_GRID_ODDS) - behind / USUAL_GRID


def _normal(values: Array, variances: Array) -> Array:
    return np.exp(-(values**2) / (2 * variances)) / np.sqrt(variances)


def median_bend(values: Array) -> float:
    """The median size of the second differences from row to row."""
    sizes = np.sort(np.abs(np.diff(values, 2, axis=0)), axis=None)
    return float(sizes[len(sizes) // 2])  # np.median's first call imports for longer than a server waits


def noise_of(readings: Array) -> float:
    """As a share of a reading, from ticks x rays. Noise changes from tick to tick, and the road only slowly."""
    return SPREAD_PER_MEDIAN_BEND * median_bend(np.log(readings))


def ranges_weight(readings: Array, least: Array, most: Array, noise: float) -> float:
    """For the map, and against a road that only resembles it. The arrays are ticks x rays; the bounds are the map's."""
    expected = (least + most) / 2
    errors, doubts = np.minimum(readings / expected - 1, 1), (most - least) / (2 * expected)
    precisions = 1 / (noise**2 + doubts**2 + LEAST_SPREAD**2)
    means = (errors * precisions).sum(0) / precisions.sum(0)
    variances = 1 / precisions.sum(0) + (doubts**2).min(0)

    shares, shifts, spreads = np.array([STRAY_RAYS, *ANOTHER_ROAD]).T[..., None]
    likelihoods = (1 - shares) * _normal(means, variances) + shares * _normal(means - shifts, variances + spreads**2)
    # Stray rays are as likely on any road.
    likelihoods[1:] += STRAY_RAYS[0] * _normal(means, variances + STRAY_RAYS[2] ** 2)
    on_the_map, *elsewhere = np.log(likelihoods).sum(1)
    return float(on_the_map - np.logaddexp.reduce(elsewhere) + math.log(len(elsewhere)))


def odometry_weight(error: float, doubt: float, leftward: float) -> float:
    """For the map, and against another road. The car, so far to the left, has gained `error` more than it should."""
    on_the_map, elsewhere = _normal(np.array(error), doubt**2 + np.array([0, ANOTHER_TURN * leftward]) ** 2)
    return math.log(STRAY_GAINS + (on_the_map / elsewhere if elsewhere else 0))


def surface_weight(shaken: bool, from_start: float, track: TrackMap) -> float:
    """Some tracks differ only in their surface and their hills, as eroad and dirt-4 do."""
    spacing = track.length / len(track.samples)
    places = spacing * (from_start // spacing + np.arange(-SMOOTH_REACH, SMOOTH_REACH + 1))
    heights = [track.at("z", places), track.at("banking", places) * track.at("width", places)]
    uneven = np.abs(np.diff(heights, 2)).max() > UNEVEN
    return 0.0 if shaken == uneven else -math.log(SURFACE_ODDS)
