"""Follows a run, logs a figure of its own, and stops as soon as a trial laps in under 42 seconds.

python examples/callbacks.py [MOST_STEPS]
"""

import sys

import racer

GOAL = 42.0  # seconds


class CountCrashes:
    """A callback with a memory is a class."""

    def __init__(self) -> None:
        self.crashes = 0

    def __call__(self, status: racer.Status) -> None:
        self.crashes += sum(episode["ending"] not in ("time_limit", "finished") for episode in status.episodes)
        status.log("crashes", self.crashes)


def stop_when_fast(status: racer.Status) -> None:
    for trial in status.trials:
        print(f"{status.steps:,} steps: {trial}")
        if trial.get("eval/lap_time", float("inf")) < GOAL:
            status.stop()


if __name__ == "__main__":
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 300_000
    counter = CountCrashes()
    run = racer.train(track="g-track-1", steps=steps, callbacks=[counter, stop_when_fast])
    print(f"{counter.crashes} crashes in {run.steps:,} steps; the run is in {run.folder}")
