"""The interquartile mean, with bootstrap confidence intervals (Agarwal et al. 2021). Runs are the last axis."""

from typing import NamedTuple

import numpy as np

from sim_bridge.arrays import Array

CONFIDENCE = 0.95
RESAMPLES = 10_000


class Estimate(NamedTuple):
    iqm: Array
    low: Array
    high: Array


def interquartile_mean(values: Array) -> Array:
    """The mean without the lowest and the highest quarter, each rounded down to whole runs."""
    cut = values.shape[-1] // 4
    return np.sort(values, -1)[..., cut : values.shape[-1] - cut].mean(-1)


def estimate(values: Array, resamples: int = RESAMPLES) -> Estimate:
    """The interval has the percentiles of the IQM over runs drawn with replacement. A failed run is infinitely bad."""
    runs = values.shape[-1]
    draws = np.random.default_rng(0).integers(runs, size=(resamples, runs))
    tails = [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]
    low, high = np.quantile(interquartile_mean(values[..., draws]), tails, axis=-1, method="inverted_cdf")
    return Estimate(interquartile_mean(values), low, high)
