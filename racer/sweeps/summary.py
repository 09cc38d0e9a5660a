"""A sweep's results by group, and as CSV files."""

import math
import re
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from racer.spreadsheets import write_csv
from racer.sweeps.estimates import estimate
from racer.sweeps.sweep import Row

RUN_COLUMNS = ("name", "group", "seed", "best_lap", "mean_return", "success_rate", "damage", "outcome", "error")
SETTING_PATH = re.compile(r"^[^=]*[.:](?=[^=]*=)")  # the "learner." of learner.rate=0.001
IQM_NOTE = "IQM is the mean without the best and the worst quarter. With under ten seeds its interval is too narrow."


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


def summary_table(rows: Sequence[Row]) -> tuple[list[str], list[tuple[object, ...]]]:
    """The headings, and a row for each group."""
    table: list[tuple[object, ...]] = []
    for own in summaries(rows):
        interval = " to ".join("-" if end is None else f"{end:.3f}" for end in (own.low, own.high))
        known = own.low is not None or own.high is not None
        table.append(
            (own.group, f"{own.with_result} of {own.runs}", own.iqm, interval if known else None, own.mean, own.std_dev)
        )
    measure = "return" if any("mean_return" in row for row in rows) else "best lap"
    return ["Runs", "With a result", f"IQM {measure}", "95% interval", f"Mean {measure}", "Std dev"], table


def short_name(row: Row, rows: Sequence[Row]) -> str:
    """What tells this run from the others, with only the last word of each setting's name."""
    shared = set.intersection(*(set(group.split()) for group in {other["group"] for other in rows}))
    own = [SETTING_PATH.sub("", word) for word in row["group"].split() if word not in shared]
    return ", ".join([*own, f"seed {row['seed']}"])


def write_tables(folder: Path, rows: Sequence[Row]) -> None:
    varied = list(dict.fromkeys(name for row in rows for name in row["settings"]))
    runs = ([*map(row.get, RUN_COLUMNS), *map(row["settings"].get, varied)] for row in rows)
    write_csv(folder / "runs.csv", [*RUN_COLUMNS, *varied], runs)
    write_csv(folder / "summary.csv", GroupSummary._fields, summaries(rows))
