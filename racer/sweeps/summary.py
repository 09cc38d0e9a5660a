"""A sweep's results by group, and as CSV files."""

import math
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from racer.spreadsheets import write_csv
from racer.sweeps.estimates import estimate
from racer.sweeps.sweep import Row

RUN_COLUMNS = ("name", "group", "seed", "best_lap", "mean_return", "success_rate", "damage", "outcome", "error")


class GroupSummary(NamedTuple):
    """None where too many runs have no result."""

    group: str
    runs: int
    with_result: int
    iqm: float | None
    low: float | None
    high: float | None
    mean: float | None  # this and the next are of the runs with a result
    std_dev: float | None


def figure_of(row: Row) -> float | None:
    return row.get("mean_return", row.get("best_lap"))


def by_group(rows: Sequence[Row]) -> dict[str, list[Row]]:
    return {group: [row for row in rows if row["group"] == group] for group in dict.fromkeys(r["group"] for r in rows)}


def summaries(rows: Sequence[Row]) -> list[GroupSummary]:
    """For the IQM, a run without a result counts as worse than any other."""
    worst = -math.inf if any("mean_return" in row for row in rows) else math.inf
    found = []
    for group, own in by_group(rows).items():
        figures = [figure for row in own if (figure := figure_of(row)) is not None]
        three = estimate(np.array(figures + [worst] * (len(own) - len(figures))))
        iqm, low, high = (float(number) if np.isfinite(number) else None for number in three)
        mean, spread = statistics.fmean(figures) if figures else None, None
        if len(own) == 1:
            low = high = None
        if len(figures) > 1:
            spread = statistics.stdev(figures)
        found.append(GroupSummary(group, len(own), len(figures), iqm, low, high, mean, spread))
    return found


def write_tables(folder: Path, rows: Sequence[Row]) -> None:
    varied = list(dict.fromkeys(name for row in rows for name in row["settings"]))
    runs = ([*map(row.get, RUN_COLUMNS), *map(row["settings"].get, varied)] for row in rows)
    write_csv(folder / "runs.csv", [*RUN_COLUMNS, *varied], runs)
    write_csv(folder / "summary.csv", GroupSummary._fields, summaries(rows))
