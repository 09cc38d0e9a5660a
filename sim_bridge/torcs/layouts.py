"""Random closed circuits, as straights and turns that do not cross each other."""

import math
from random import Random
from typing import NamedTuple

import numpy as np

from sim_bridge.arrays import Array

WIDEST_TURN = 260.0  # metres of radius
LONGEST_ARC = math.radians(185)
LONGEST_STRAIGHT = 950.0  # metres
HOME_STRAIGHT = 330.0  # at least; the line is in its middle, so that a grid fits behind it
ROOM_BETWEEN = 45.0  # metres between the centre lines of two parts of the circuit


class Stretch(NamedTuple):
    length: float  # metres
    curvature: float = 0.0  # positive to the left


def _between(random: Random, low: float, high: float) -> float:
    """Evenly on a logarithmic scale."""
    return low * (high / low) ** random.random()


def _arcs(random: Random) -> Array:
    """Radians, which add up to one whole turn to the left."""
    arcs, heading = [], 0.0
    count = int(random.uniform(13, 22))
    for turn in range(1, count):
        size = 0.3 + (LONGEST_ARC - 0.3) * random.random() ** 1.4
        lag = math.tau * turn / count - heading  # keeping near a circle's heading makes a crossing unlikely
        arcs.append(math.copysign(size, lag + random.uniform(-1.2, 1.2)))
        heading += arcs[-1]
    return np.array([*arcs, math.tau - heading])


def _closing_straights(straights: Array, arcs: Array, radii: Array) -> Array | None:
    """Stretches those that lead one way and shrinks those that lead the other, until the ends meet."""
    headings = np.cumsum(arcs) - arcs
    directions = np.exp(1j * headings)
    by_turns = (np.sign(arcs) * radii * (np.exp(1j * (headings + arcs)) - directions) / 1j).sum()
    axes = np.array([directions.real, directions.imag])
    for _ in range(20):  # Newton's method
        gap = axes @ straights + (by_turns.real, by_turns.imag)
        if np.abs(gap).max() < 1e-6:
            return straights
        change = np.linalg.lstsq(axes * straights @ axes.T, -gap)[0] @ axes
        straights = straights * np.exp(np.clip(change, -1, 1))
    return None


def _keeps_apart(stretches: list[Stretch]) -> bool:
    ends = np.cumsum([stretch.length for stretch in stretches])
    turned = np.cumsum([stretch.length * stretch.curvature for stretch in stretches])
    along, spacing = np.linspace(0, ends[-1], int(ends[-1] / 10), endpoint=False, retstep=True)
    points = np.cumsum(spacing * np.exp(1j * np.interp(along, [0, *ends], [0, *turned])))
    by_road = np.abs(along[:, None] - along)
    by_road = np.minimum(by_road, ends[-1] - by_road)
    return bool((np.abs(points[:, None] - points) >= np.minimum(ROOM_BETWEEN, by_road / 4)).all())


def _attempt(random: Random, tightest_turn: float) -> list[Stretch] | None:
    arcs = _arcs(random)
    if np.abs(arcs).max() > LONGEST_ARC:
        return None
    radii = np.array([_between(random, tightest_turn, WIDEST_TURN / max(1, abs(arc))) for arc in arcs])
    # Very short straights make chicanes, and turns that tighten or open.
    drawn = [_between(random, 2, 20) if random.random() < 0.4 else _between(random, 30, 400) for _ in arcs[1:]]
    straights = _closing_straights(np.array([random.uniform(400, 800), *drawn]), arcs, radii)
    if (
        straights is None
        or straights[0] < HOME_STRAIGHT
        or not 1 < straights.min() < straights.max() < LONGEST_STRAIGHT
    ):
        return None
    half_of_home = Stretch(straights[0] / 2)
    stretches = []
    for straight, arc, radius in zip(straights, arcs, radii, strict=True):
        stretches += [Stretch(straight), Stretch(abs(arc) * radius, math.copysign(1 / radius, arc))]
    stretches = [half_of_home, *stretches[1:], half_of_home]
    return stretches if _keeps_apart(stretches) else None


def random_layout(random: Random, tightest_turn: float) -> list[Stretch]:
    """From the line, round and back to it."""
    while not (stretches := _attempt(random, tightest_turn)):
        pass
    way_round = 1 if random.random() < 0.5 else -1
    return [Stretch(float(length), way_round * float(curvature)) for length, curvature in stretches]
