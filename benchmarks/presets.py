"""Every preset on g-track-1 with the same wall time on one core: one table, and the plot of the docs.

    python -m benchmarks.presets [MINUTES [PRESET ...]]

A preset without a valid lap starts again with twice the time, up to 15 minutes.
Runs are kept in runs/presets, and those already there are not trained again.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import racer
from benchmarks.report import Report
from racer.config.presets import PRESETS
from racer.outputs.colours import colour_of
from racer.training.run_folder import RunFolder

RUNS, PLOT = Path("runs/presets"), Path("docs/images/presets.png")

MOST_MINUTES = 15


def trained(name: str, minutes: float) -> tuple[RunFolder, dict[str, Any]]:
    while True:
        if not (folder := RUNS / f"{name}-{minutes:g}").exists():
            racer.train(name, minutes=minutes, out=folder)
        result = racer.evaluate(folder, episodes=100)[0]
        if result.get("best_lap", True) or minutes >= MOST_MINUTES:
            return RunFolder(folder), result
        minutes = min(2 * minutes, MOST_MINUTES)


def take_a_core(cores: "SimpleQueue[int]") -> None:
    os.sched_setaffinity(0, {cores.get()})


def trained_side_by_side(names: list[str], minutes: float) -> list[tuple[RunFolder, dict[str, Any]]]:
    context, cores = get_context("spawn"), os.sched_getaffinity(0)
    free = context.SimpleQueue()
    for core in cores:
        free.put(core)
    with ProcessPoolExecutor(len(cores), context, take_a_core, (free,)) as pool:
        return list(pool.map(partial(trained, minutes=minutes), names))


if __name__ == "__main__":
    minutes, report = float(sys.argv[1]) if sys.argv[1:] else 1, Report()
    names = sys.argv[2:] or [
        name for name in PRESETS if name not in ("td3", "polish", "race", "race-any-track", "camera")
    ]
    figure = Figure((10, 4), layout="constrained")
    panels, lapped = figure.subplots(1, 2, sharey=True), []
    table = report.table(
        "presets", ["Preset", "Wall time (s)", "Steps", "First lap after (s)", "Best lap", "Valid laps of 5"]
    )
    for index, (name, (run, result)) in enumerate(zip(names, trained_side_by_side(names, minutes), strict=True)):
        if name == "her":
            stops = result["success_rate"]
            continue
        history, robot = run.history(), result["robot_best_lap"]
        steps, seconds, laps = (
            np.array(
                [(own["steps"], own["seconds"], own["eval/lap_time"]) for own in history if "eval/lap_time" in own]
            )
            .reshape(-1, 3)
            .T
        )
        first = round(seconds[0]) if len(laps) else None
        table.row(
            name,
            round(history[-1]["seconds"]),
            f"{history[-1]['steps']:,}",
            first,
            result["best_lap"],
            sum(lap["valid"] for lap in result["laps"]),
        )
        lapped.append(result["best_lap"] is not None)
        for axes, along in zip(panels, (steps / 1000, seconds), strict=True):
            axes.plot(
                along,
                np.minimum.accumulate(laps),
                ".-",
                drawstyle="steps-post",
                label=name,
                color=colour_of(index),
            )
    for axes, label in zip(panels, ("Thousands of steps", "Wall time (s)"), strict=True):
        axes.axhline(robot, color="black", linestyle="--", linewidth=1, label="best robot")
        axes.set_yscale("function", functions=(lambda lap: np.log(np.maximum(lap - 35, 0.1)), lambda y: np.exp(y) + 35))
        axes.set(xlabel=label, xlim=(0, None), ylim=(35.3, 75), yticks=(36, 37, 38, 39, 40, 42, 45, 50, 60, 70))
        axes.grid(alpha=0.25)
    panels[0].set_ylabel("Best lap so far (s)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    if not sys.argv[2:]:
        figure.savefig(PLOT, dpi=90)
    report.check("share of the driving presets with a valid lap", np.mean(lapped), least=1)
    if "her" in names:
        report.check("her: stops within 2 m", stops, least=0.8, shown=f"{100 * stops:.0f} of 100")
    report.finish()
