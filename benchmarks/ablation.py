"""The default recipe with one thing changed at a time, for equal steps on aalborg, a narrow and twisting track.

python -m benchmarks.ablation [WORD OF A CHANGE ...]
"""

import math
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import racer
from benchmarks.common import scratch, valid_laps
from benchmarks.report import Report
from racer.comparison.statistics import t_quantile
from racer.config.presets import TORCS
from racer.resources import usable_cores

TRACK, STEPS, SEEDS = "aalborg", 300_000, range(8)
CHANGES: dict[str, dict[str, Any]] = {
    "none": {},
    "no layer norm": {"net": {"norm": "none"}},
    "squared loss": {"learner": {"huber_delta": 0}},
    "no smoothness cost": {"learner": {"smoothness": 0}},
    "a crash ends all reward": {"learner": {"crash_setback": 0}},
    "replay of all steps": {"replay": {"recent": 1}},
    "no margin and no limits": {
        "episode": {"margin": 0},
        "interface": {"observation": TORCS["interface"]["observation"]},
    },
    "no clutch": {"interface": {"clutch": False}},
    "with an averaged actor": {"learner": {"averaging": 0.02}},
    "within the white lines": {"episode": {"track_limit": 1}},
}


def one_run(change: str, seed: int) -> dict[str, Any]:
    """Its five-lap race."""
    with scratch() as folder:
        racer.train(track=TRACK, steps=STEPS, seed=seed, collectors=1, out=folder, **CHANGES[change])
        return racer.evaluate(folder, robots=False)[0]


def figures_of(races: list[dict[str, Any]]) -> list[object]:
    laps = [race["best_lap"] or math.inf for race in races]
    interval = None
    if max(laps) < math.inf:
        half_width = t_quantile(len(laps) - 1) * statistics.stdev(laps) / math.sqrt(len(laps))
        interval = f"{statistics.fmean(laps):.2f} ± {half_width:.2f}"
    reversals = statistics.fmean(race["steering_reversals"] for race in races)
    return [interval, min(laps), max(laps), sum(map(valid_laps, races)), f"{reversals:.1f}"]


if __name__ == "__main__":
    report = Report()
    wanted = [change for change in CHANGES if not sys.argv[1:] or set(sys.argv[1:]) & set(change.split())]
    times = ["Mean and 95% interval", "Quickest seed", "Slowest seed"]
    table = report.table("changes", ["Change", *times, f"Valid of {5 * len(SEEDS)}", "Steering reversals a second"])
    with ProcessPoolExecutor(usable_cores(), get_context("spawn")) as pool:
        started = {change: [pool.submit(one_run, change, seed) for seed in SEEDS] for change in wanted}
        for name, futures in started.items():
            table.row(name, *figures_of([future.result() for future in futures]))
    report.finish()
