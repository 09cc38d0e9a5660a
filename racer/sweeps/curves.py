"""Learning curves of a sweep: per group, the interquartile mean over its runs, in its confidence band."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

from racer.outputs.report.plots import History, colour_of, plain
from racer.spreadsheets import write_csv
from racer.storage import atomic
from racer.sweeps.estimates import Estimate, estimate
from racer.sweeps.summary import by_group
from racer.sweeps.sweep import Row
from racer.training.run_folder import RunFolder
from sim_bridge.arrays import Array

POINTS, RESAMPLES = 100, 1000
AXIS_LABELS = {"steps": "Steps", "seconds": "Wall time (s)"}
Format = Literal["svg", "pdf", "png"]


class Measure(NamedTuple):
    tag: str
    label: str
    best_so_far: int = 0  # 1 keeps the highest, and -1 the lowest


LAP = Measure("eval/lap_time", "Best lap in trials so far (s)", -1)
RETURN = Measure("eval/mean_reward", "Mean return in trials")
TRAINING = Measure("rollout/ep_rew_mean", "Return while training")


def _held(history: History, axis: str, measure: Measure, places: Array) -> Array:
    """The latest value at each place. Before its first, a run has no lap, or an unknown return."""
    records = [record for record in history if measure.tag in record]
    values = np.array([record[measure.tag] for record in records], float)
    if sign := measure.best_so_far:
        values = sign * np.maximum.accumulate(sign * values)
    latest = np.searchsorted([record[axis] for record in records], places, "right")
    return np.concatenate([[-sign * np.inf if sign else np.nan], values])[latest]


def group_curve(histories: Sequence[History], axis: str, measure: Measure) -> tuple[Array, Estimate]:
    """It is NaN where too few of the runs have a value."""
    places = np.linspace(0, max(history[-1][axis] for history in histories), POINTS + 1)[1:]
    values = np.array([_held(history, axis, measure, places) for history in histories]).T
    known = ~np.isnan(values).any(1)
    three = estimate(np.nan_to_num(values, nan=0, posinf=np.inf, neginf=-np.inf), RESAMPLES)
    return places, Estimate(*(np.where(known & np.isfinite(own), own, np.nan) for own in three))


@style.context("default")  # a matplotlibrc in the current folder could have LaTeX run
def write_curves(folder: Path, rows: Sequence[Row], axis: str, formats: Sequence[Format]) -> None:
    groups = {name: [RunFolder(folder / row["name"]).history() for row in own] for name, own in by_group(rows).items()}
    measures = (RETURN if any("mean_return" in row for row in rows) else LAP, TRAINING)
    figure, table = Figure((9, 3.4 + 0.2 * (len(groups) // 2)), layout="constrained"), []
    for axes, measure in zip(figure.subplots(1, 2), measures, strict=True):
        for index, (group, histories) in enumerate(groups.items()):
            places, (iqm, low, high) = group_curve([own for own in histories if own], axis, measure)
            colour = colour_of(index)
            axes.plot(places, iqm, color=colour, label=plain(group), marker="o", markevery=[-1], markersize=3)
            axes.fill_between(places, low, high, color=colour, alpha=0.2, linewidth=0)
            points = np.stack([places, iqm, low, high], 1)[np.isfinite(iqm)].tolist()
            table += [
                (group, measure.tag, *(None if np.isnan(number) else number for number in point)) for point in points
            ]
        axes.set(xlabel=AXIS_LABELS[axis], ylabel=measure.label, xlim=(0, None))
        axes.locator_params(axis="x", nbins=5)  # counts of steps are long labels
        if not any(row[1] == measure.tag for row in table):
            axes.set(xticks=[], yticks=[])
            axes.text(0.5, 0.5, "Too few runs have one. Train for longer.", ha="center", transform=axes.transAxes)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    write_csv(folder / "curves.csv", ["group", "measure", axis, "iqm", "low", "high"], table)
    for kind in formats:
        # TrueType, since publishers refuse Type 3 fonts. The warnings are about letters that the font lacks.
        with (
            atomic(folder / f"curves.{kind}") as file,
            style.context({"pdf.fonttype": 42}),
            warnings.catch_warnings(action="ignore"),
        ):
            figure.savefig(file, dpi=200)
