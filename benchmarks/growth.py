"""Time and memory at ten times the usual replay, cars, steps and recording length.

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
from benchmarks.common import Targets, family_memory, scratch
from racer.policies.flat_env import make_vector
from racer.policies.shapes import Shapes
from racer.racing.entrants import entrant_of
from racer.racing.recording import Recording
from racer.racing.runner import LocalRunner, RaceSettings
from racer.replay.buffer import ReplayBuffer
from racer.storage import load_tree, save_tree


def replay(scale: int) -> None:
    buffer = ReplayBuffer(Shapes(42, 2), 300_000 * scale, np.random.default_rng(0))
    for _ in range(buffer.capacity // 1000):
        buffer.add(buffer.take(np.arange(1000)))
        buffer.sample(256)
    with scratch() as folder:
        save_tree(folder / "replay", "checkpoint", buffer.state())
        buffer.restore(load_tree(folder / "replay", "checkpoint"))


def cars(scale: int) -> None:
    with closing(make_vector("sim_bridge/Torcs-v0", 32 * scale, observation=("motion", "lookahead", "terrain"))) as env:
        env.reset()
        for _ in range(100):
            env.step(np.zeros((32 * scale, 2)))


def steps(scale: int) -> None:
    with scratch() as folder:
        racer.train(steps=10_000 * scale, out=folder, loop={"trial_laps": 1})


def recording(scale: int) -> None:
    with scratch() as folder:
        LocalRunner([entrant_of("g-track-1")], "g-track-1", RaceSettings(3 * scale)).run(record=True).recording.save(
            folder / "race"
        )
        Recording.read(folder / "race").write_csv(folder / "race.csv")


JOBS = {job.__name__: job for job in (replay, cars, steps, recording)}
ROUNDS = {"replay": 5}  # it is short, and waits for the disk


def measure(name: str, scale: int) -> tuple[float, float]:
    """In a process of its own. Gives the job's seconds, without the imports, and the peak MB of the whole family."""
    child, peak = (
        psutil.Popen([sys.executable, "-m", "benchmarks.growth", name, str(scale)], stdout=subprocess.PIPE),
        0.0,
    )
    while child.poll() is None:
        peak = max(peak, family_memory(child))
        time.sleep(0.05)
    seconds, own_peak = json.loads(child.stdout.read())
    return seconds, max(peak, own_peak)  # sampling misses a brief peak


if __name__ == "__main__" and sys.argv[-1].isdecimal():
    if sys.argv[1] == "steps":
        import racer.training.runs
    began = time.perf_counter()
    JOBS[sys.argv[1]](int(sys.argv[2]))
    print([time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6])
elif __name__ == "__main__":
    targets = Targets()
    for job in JOBS:
        if sys.argv[1:] and job not in sys.argv:
            continue
        rounds = [(measure(job, 1), measure(job, 10)) for _ in range(ROUNDS.get(job, 1))]
        (seconds, megabytes), (more_seconds, more_megabytes) = np.median(rounds, 0)
        targets.check(f"{job}: time, {seconds:.1f} to {more_seconds:.1f} s", more_seconds / seconds, most=10)
        targets.check(f"{job}: memory, {megabytes:.0f} to {more_megabytes:.0f} MB", more_megabytes / megabytes, most=10)
    targets.exit()
