"""What is compared, and how the races become samples. A sample is the mean over all the races of one seed, since those
share their conditions and only together are fair."""

import math
from collections.abc import Callable, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from racer.comparison.races import Outcome
from racer.comparison.statistics import (
    SIGNIFICANCE,
    fewest_samples,
    holm,
    mean_interval,
    paired_p_value,
    share_interval,
)
from sim_bridge.arrays import Array
from sim_bridge.torcs.results import Result

Sample = Sequence[Outcome]


def _pace(own: Result, field: Sequence[Result]) -> float:
    """Its mean lap, without the one from the grid unless the race had no other."""
    flying = own.laps[1:] if any(len(car.laps) > 1 for car in field) else own.laps
    return fmean(lap.time for lap in flying) if flying else math.nan


def _win(own: Result, field: Sequence[Result]) -> float:
    return own.finished and own.position == min(car.position for car in field if car.finished)


def _void_share(own: Result, field: Sequence[Result]) -> float:
    return fmean(lap.valid is False for lap in own.laps) if own.laps else math.nan


class Measure(NamedTuple):
    of: Callable[[Result, Sequence[Result]], float]  # NaN if the car has none in this race
    is_share: bool
    more_is_better: bool


MEASURES = {
    "pace": Measure(_pace, is_share=False, more_is_better=False),
    "wins": Measure(_win, is_share=True, more_is_better=True),
    "damage": Measure(lambda own, field: own.damage, is_share=False, more_is_better=False),
    "void_laps": Measure(_void_share, is_share=True, more_is_better=False),
    "finishes": Measure(lambda own, field: own.finished, is_share=True, more_is_better=True),
}


def distinct(samples: Sequence[Sample]) -> list[Sample]:
    """A race that is run twice tells no more than it did the first time."""
    return list({tuple(sorted(race.course for race in sample)): sample for sample in samples}.values())


def _values(samples: Sequence[Sample], measure: Measure, driver: str) -> Array:
    races = [[measure.of(race.results[driver], list(race.results.values())) for race in own] for own in samples]
    return np.array(races, float).mean(1)


def _estimate(values: Array, measure: Measure) -> dict[str, Any]:
    known = values[~np.isnan(values)]
    interval = share_interval if measure.is_share else mean_interval
    low, high = interval(known) if len(known) > 1 else (None, None)
    return {"mean": float(known.mean()) if len(known) else None, "low": low, "high": high, "samples": len(known)}


def _differences(name: str, values: dict[str, Array]) -> list[dict[str, Any]]:
    pairs = list(combinations(values, 2))
    gaps = [(gap := values[first] - values[second])[~np.isnan(gap)] for first, second in pairs]
    rows = []
    for pair, gap, p_value in zip(pairs, gaps, holm([paired_p_value(gap) for gap in gaps]), strict=True):
        mean = round(float(gap.mean()), 9) if len(gap) else None
        better = pair[(mean > 0) != MEASURES[name].more_is_better] if mean else None
        rows.append(
            {"measure": name, "drivers": list(pair), "difference": mean, "better": better}
            | {"p_value": p_value, "may_be_chance": p_value > SIGNIFICANCE}
        )
    return rows


def analysis(drivers: Sequence[str], raced: Sequence[Sample]) -> dict[str, Any]:
    samples = distinct(raced)
    values = {name: {own: _values(samples, measure, own) for own in drivers} for name, measure in MEASURES.items()}
    return {
        "races": sum(map(len, raced)),
        "samples": len(samples),
        "samples_needed": fewest_samples(math.comb(len(drivers), 2)),
        "drivers": [
            {"driver": own} | {name: _estimate(values[name][own], measure) for name, measure in MEASURES.items()}
            for own in drivers
        ],
        "differences": [row for name in MEASURES for row in _differences(name, values[name])],
    }
