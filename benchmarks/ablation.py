"""The default recipe with one thing changed at a time, at equal wall time on aalborg. Each run has one core.

python -m benchmarks.ablation [WORD OF A CHANGE ...]
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from multiprocessing.queues import Queue
from typing import Any

import racer
from benchmarks.common import print_row, print_table, scratch, valid_laps
from racer.config.presets import TORCS

TRACK, MINUTES, SEEDS = "aalborg", 1.5, (0, 1)
CHANGES: dict[str, dict[str, Any]] = {
    "none": {},
    "no layer norm": {"net": {"norm": "none"}},
    "squared loss": {"learner": {"huber_delta": 0}},
    "no smoothness cost": {"learner": {"smoothness": 0}},
    "a crash ends all reward": {"learner": {"crash_setback": 0}},
    "no averaging": {"learner": {"averaging": 0}},
    "no margin and no limits": {
        "episode": {"margin": 0},
        "interface": {"observation": TORCS["interface"]["observation"]},
    },
    "no clutch": {"interface": {"clutch": False}},
    "within the white lines": {"episode": {"track_limit": 1}},
}


def take_a_core(free_cores: "Queue[int]") -> None:
    os.sched_setaffinity(0, {free_cores.get()})


def one_run(change: str, seed: int) -> tuple[int, dict[str, Any]]:
    """The steps that it made, and its five-lap race."""
    with scratch() as folder:
        run = racer.train(track=TRACK, minutes=MINUTES, seed=seed, out=folder, **CHANGES[change])
        return run.steps, racer.evaluate(folder, robots=False)[0]


def print_change(change: str, runs: list[tuple[int, dict[str, Any]]]) -> None:
    steps, races = zip(*runs, strict=True)
    print_row(
        change,
        *(race["best_lap"] for race in races),
        f"{sum(steps) / len(runs):,.0f}",
        sum(map(valid_laps, races)),
        f"{sum(race['steering_reversals'] for race in races) / len(runs):.1f}",
        f"{sum(race['off_road_share'] for race in races) / len(runs):.1%}",
    )


if __name__ == "__main__":
    cores, context = os.sched_getaffinity(0), get_context("spawn")
    free = context.Queue()
    for core in cores:
        free.put(core)
    wanted = [change for change in CHANGES if not sys.argv[1:] or set(sys.argv[1:]) & set(change.split())]
    figures = ["Steps", f"Valid of {5 * len(SEEDS)}", "Reversals", "Off the road"]
    print_table(["Change", *(f"Seed {seed}" for seed in SEEDS), *figures])
    with ProcessPoolExecutor(len(cores), context, take_a_core, (free,)) as pool:
        started = {change: [pool.submit(one_run, change, seed) for seed in SEEDS] for change in wanted}
        for name, futures in started.items():
            print_change(name, [future.result() for future in futures])
