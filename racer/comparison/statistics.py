"""Intervals and tests for a few independent samples."""

import math
from collections.abc import Sequence
from itertools import product
from statistics import NormalDist

import numpy as np

from sim_bridge.arrays import Array

CONFIDENCE = 0.95
SIGNIFICANCE = 0.05
MOST_ENUMERATED = 16  # samples; with more, the test draws as many sign patterns as those have
ROUNDING = 1e-9  # of sums that are really equal
Interval = tuple[float, float]


def _share_within(angle: float, freedom: int) -> float:
    """Of Student's distribution, within ±sqrt(freedom) tan(angle). Abramowitz and Stegun, 26.7.3 and 26.7.4."""
    is_odd, cosine = freedom % 2, math.cos(angle)
    total, term = 0.0, cosine if is_odd else 1.0
    for power in range(is_odd, freedom - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    return 2 / math.pi * (angle + math.sin(angle) * total) if is_odd else math.sin(angle) * total


def t_quantile(freedom: int) -> float:
    """The half width, in standard errors, of an interval with our confidence."""
    low, high = 0.0, math.pi / 2
    while high - low > 1e-12:
        middle = (low + high) / 2
        low, high = (middle, high) if _share_within(middle, freedom) < CONFIDENCE else (low, middle)
    return math.sqrt(freedom) * math.tan(low)


def mean_interval(samples: Array) -> Interval:
    """Student's, for two or more samples of something that cannot be negative."""
    half = t_quantile(len(samples) - 1) * samples.std(ddof=1) / math.sqrt(len(samples))
    return max(0.0, float(samples.mean() - half)), float(samples.mean() + half)


def share_interval(samples: Array) -> Interval:
    """Wilson's. Each sample is a share and counts as one trial, which errs on the wide side."""
    share, spread = float(samples.mean()), NormalDist().inv_cdf((1 + CONFIDENCE) / 2) ** 2 / len(samples)
    middle, half = share + spread / 2, math.sqrt(spread * (share * (1 - share) + spread / 4))
    return max(0.0, (middle - half) / (1 + spread)), min(1.0, (middle + half) / (1 + spread))


def paired_p_value(differences: Array) -> float:
    """Fisher's permutation test, two-sided: how often would equal drivers differ by this much? It assumes no
    distribution, since between equal drivers each difference could as well have had the other sign."""
    differences = differences[np.abs(differences) > ROUNDING]
    if len(differences) <= MOST_ENUMERATED:
        signs = np.array(list(product((1, -1), repeat=len(differences))))
    else:
        signs = np.random.default_rng(0).choice(np.array([1, -1], np.int8), (2**MOST_ENUMERATED, len(differences)))
        signs[0] = 1  # the pattern that was seen counts too
    return float(np.mean(np.abs(signs @ differences) >= abs(differences.sum()) - ROUNDING))


def holm(p_values: Sequence[float]) -> list[float]:
    """Raises them so that testing many pairs finds no more false differences than testing one."""
    raised, highest = list(p_values), 0.0
    for rank, index in enumerate(np.argsort(p_values)):
        raised[index] = highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[index]))
    return raised


def fewest_samples(pairs: int) -> int:
    """With fewer, even a driver that is better in every one may have been lucky."""
    return math.ceil(math.log2(2 * pairs / SIGNIFICANCE))
