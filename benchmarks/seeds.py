"""The default recipe on many seeds: no run may end with a parked car."""

import statistics

import racer
from benchmarks.common import scratch
from benchmarks.report import Report
from racer.training.run_folder import RunFolder

STEPS = 100_000
SEEDS = {"g-track-1": 10, "aalborg": 3, "corkscrew": 3}
EPISODES = 100


def one_run(track: str, seed: int) -> tuple[bool, float, float]:
    """Whether its driver finishes, its best lap, and the km/h of the last training episodes, noise included."""
    with scratch() as folder:
        racer.train(track=track, steps=STEPS, seed=seed, out=folder)
        (result,), run = racer.evaluate(folder, robots=False), RunFolder(folder)
        last = [episode for record in run.history() for episode in record.get("episodes", ())][-EPISODES:]
        seconds = sum(episode["length"] for episode in last) * run.config().step_seconds
    speed = 3.6 * sum(episode["distance"] for episode in last) / seconds
    return result["finished"], result["best_lap"] or float("inf"), speed


if __name__ == "__main__":
    report, parked = Report(), 0
    table = report.table(
        "seeds", ["Track", "Seeds", "Finished", "Best lap: median", "lowest", "highest", "Slowest at the end (km/h)"]
    )
    for track, seeds in SEEDS.items():
        finished, laps, speeds = zip(*(one_run(track, seed) for seed in range(seeds)), strict=True)
        parked += sum(not done or speed < 50 for done, speed in zip(finished, speeds, strict=True))
        table.row(track, seeds, sum(finished), statistics.median(laps), min(laps), max(laps), round(min(speeds)))
    report.check("runs that end parked, crawling or unable to finish", parked, most=0)
    report.finish()
