"""CPU time and memory at ten times the usual replay, cars, steps and recording length, less the fixed overhead.

python -m benchmarks.growth [JOB ...]
"""

import json
import resource
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import psutil

import racer
from benchmarks.common import children_seconds, family_memory, scratch
from benchmarks.report import Report
from racer.policies.flat_env import make_vector
from racer.policies.shapes import Shapes
from racer.racing.entrants import entrant_of
from racer.racing.runner import LocalRunner, RaceSettings
from racer.records.recording import read_record, save_record, write_ticks
from racer.replay.buffer import ReplayBuffer
from racer.storage import load_tree, save_tree


def replay(scale: int) -> None:
    buffer = ReplayBuffer(Shapes(49, 2), max(1000, 300_000 * scale), np.random.default_rng(0))
    for _ in range(buffer.capacity // 1000):
        buffer.add(buffer.take(np.arange(1000)))
        buffer.sample(256)
    with scratch() as folder:
        save_tree(folder / "replay", "checkpoint", buffer.state())
        buffer.restore(load_tree(folder / "replay", "checkpoint"))


def cars(scale: int) -> None:
    count = max(1, 256 * scale)
    with closing(make_vector("sim_bridge/Torcs-v0", count, observation=("motion", "lookahead", "terrain"))) as env:
        env.reset()
        for _ in range(100):
            env.step(np.zeros((count, 2)))


def steps(scale: int) -> None:
    with scratch() as folder:
        racer.train(steps=max(1, 20_000 * scale), out=folder, loop={"trial_laps": 1})


def recording(scale: int) -> None:
    with scratch() as folder:
        runner = LocalRunner([entrant_of("g-track-1")], "g-track-1", RaceSettings(1 + 3 * scale))
        save_record(runner.run(), folder / "race")
        write_ticks(read_record(folder / "race").followed, folder / "race.csv")


JOBS = {job.__name__: job for job in (replay, cars, steps, recording)}
SCALES = (0, 1, 10)  # at 0 a job is as small as it can be, which shows its overhead
MOST_GROWTH = 12  # linear growth is 10, and a difference of two measurements is noisy
LEAST_MEGABYTES = 10  # a job that takes less counts as taking this much


def measure(name: str, scale: int) -> tuple[float, float]:
    """In a process of its own. Gives the CPU seconds and the peak MB of the whole family."""
    child, peak = (
        psutil.Popen([sys.executable, "-m", "benchmarks.growth", name, str(scale)], stdout=subprocess.PIPE),
        0.0,
    )
    while child.poll() is None:
        peak = max(peak, family_memory(child))
        time.sleep(0.05)
    seconds, own_peak = json.loads(child.stdout.read())
    return seconds, max(peak, own_peak)  # sampling misses a brief peak


def check(report: Report, job: str) -> None:
    overhead, usual, tenfold = np.array([measure(job, scale) for scale in SCALES])
    (seconds, megabytes), (more_seconds, more_megabytes) = usual - overhead, tenfold - overhead
    report.check(f"{job}: {seconds:.1f} to {more_seconds:.1f} s", more_seconds / seconds, most=MOST_GROWTH)
    growth = more_megabytes / max(megabytes, LEAST_MEGABYTES)
    report.check(f"{job}: {megabytes:.0f} to {more_megabytes:.0f} MB", growth, most=MOST_GROWTH)


if __name__ == "__main__" and sys.argv[-1].isdecimal():
    JOBS[sys.argv[1]](int(sys.argv[2]))
    print([time.process_time() + children_seconds(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6])
elif __name__ == "__main__":
    whole_report = Report()
    for name in sys.argv[1:] or JOBS:
        check(whole_report, name)
    whole_report.finish()
