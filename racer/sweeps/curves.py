"""Learning curves of a sweep: per group, the interquartile mean over its runs, in its confidence band."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

from racer.outputs.colours import colour_of
from racer.spreadsheets import write_csv
from racer.storage import atomic
from racer.sweeps.estimates import Estimate, estimate
from racer.sweeps.summary import by_group
from racer.sweeps.sweep import Row
from racer.training.run_folder import RunFolder
from sim_bridge.arrays import Array
from sim_bridge.errors import unknown

POINTS, RESAMPLES = 100, 1000
AXIS_LABELS = {"steps": "Steps", "seconds": "Wall time (s)"}
PANELS_ABREAST = 2
History = list[dict[str, Any]]
Format = Literal["svg", "pdf", "png"]


class Measure(NamedTuple):
    tag: str
    label: str
    best_so_far: int = 0  # 1 keeps the highest, and -1 the lowest


LAP = Measure("eval/lap_time", "Best lap in trials so far (s)", -1)
RETURN = Measure("eval/mean_reward", "Mean return in trials")
TRAINING = Measure("rollout/ep_rew_mean", "Return while training")
DISTANCE = Measure("rollout/distance", "Distance per episode (m)")
MEASURES = {
    "lap": LAP,
    "trial_return": RETURN,
    "return": TRAINING,
    "distance": DISTANCE,
    "damage": Measure("rollout/damage", "Damage per episode"),
    "length": Measure("rollout/ep_len_mean", "Steps per episode"),
}
REWARD_SETTINGS = ("reward", "reward_terms")


def measure_named(name: str) -> Measure:
    """One of MEASURES, or any tag of the logs. Whether that is logged shows only once the runs have begun."""
    if "/" in name:
        return next((own for own in MEASURES.values() if own.tag == name), Measure(name, name))
    if (short := name.lower().replace("-", "_")) not in MEASURES:
        raise unknown("figure to plot", name, MEASURES, "Any tag that TensorBoard shows works too: train/critic_loss.")
    return MEASURES[short]


def _usual_measures(rows: Sequence[Row]) -> list[Measure]:
    """Returns cannot be compared across rewards, so distance then takes their place."""
    if any("mean_return" in row for row in rows):
        return [RETURN, TRAINING]
    varies_reward = any(part in REWARD_SETTINGS for row in rows for name in row["settings"] for part in name.split("."))
    return [LAP, DISTANCE if varies_reward else TRAINING]


def _check_logged(measures: Sequence[Measure], histories: Sequence[History]) -> None:
    logged = {tag for history in histories for record in history for tag in record if "/" in tag}
    for measure in measures:
        if measure.tag not in logged and measure != LAP:  # a lap may just not have been driven yet
            raise unknown("logged figure", measure.tag, logged, "The runs are kept; repeat with another --plot.")


def plain(text: str) -> str:
    return " " + text.replace("$", r"\$")  # neither mathematics, nor hidden by a leading underscore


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
def write_curves(
    folder: Path, rows: Sequence[Row], axis: str, formats: Sequence[Format], measures: Sequence[Measure] = ()
) -> None:
    groups = {
        name: [RunFolder(folder / row["name"]).whole_history() for row in own] for name, own in by_group(rows).items()
    }
    _check_logged(measures, [history for histories in groups.values() for history in histories])
    measures = measures or _usual_measures(rows)
    lines, abreast = math.ceil(len(measures) / PANELS_ABREAST), min(len(measures), PANELS_ABREAST)
    figure, table = Figure((9, 0.4 + 3 * lines + 0.2 * (len(groups) // 2)), layout="constrained"), []
    for panel, measure in enumerate(measures, 1):
        axes = figure.add_subplot(lines, abreast, panel)
        for index, (group, histories) in enumerate(groups.items()):
            places, (iqm, low, high) = group_curve([own for own in histories if own], axis, measure)
            colour = colour_of(index)
            axes.plot(places, iqm, color=colour, label=plain(group), marker="o", markevery=[-1], markersize=3)
            axes.fill_between(places, low, high, color=colour, alpha=0.2, linewidth=0)
            points = np.stack([places, iqm, low, high], 1)[np.isfinite(iqm)].tolist()
            table += [
                (group, measure.tag, *(None if np.isnan(number) else number for number in point)) for point in points
            ]
        axes.set(xlabel=AXIS_LABELS[axis], ylabel=plain(measure.label), xlim=(0, None))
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
