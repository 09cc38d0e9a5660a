"""Wall time until a noise-free valid lap of g-track-1 beats the championship robot's: ours and SBX's.

Both sides' weights are tested in the same way, off the clock. Ours pays for its start, its logs and its own trials.
Each side's schedules span a budget that suits it.

    python -m benchmarks.time_to_beat [SEEDS]
"""

import math
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import closing

import gymnasium
import torch

import racer
from benchmarks.common import scratch
from benchmarks.mouse_2017 import MOUSE_LAPS
from benchmarks.peers import ENV_SETTINGS, Sbx
from benchmarks.report import Report
from racer.policies.agent import Agent
from sim_bridge.arrays import Array

GOAL = MOUSE_LAPS["g-track-1"]
OUR_STEPS, THEIR_STEPS = 80_000, 150_000
MOST_STEPS = 3 * THEIR_STEPS  # a peer that needs more counts with the time that it has used
TEST_EVERY = 5_120  # steps
LAPS = 2
SEEDS = 9  # SBX's time differs fivefold between seeds


def ours(seed: int) -> float:
    snapshots = []

    def keep(status: racer.Status) -> None:
        if status.steps >= (len(snapshots) + 1) * TEST_EVERY:
            learner = status.learner
            snapshots.append((time.monotonic() - began, learner.candidate(learner.policy())))

    with scratch() as folder:
        began = time.monotonic()
        racer.train(steps=OUR_STEPS, seed=seed, out=folder, callbacks=[keep])
    return next((seconds for seconds, policy in snapshots if best_lap(Agent(policy).act) < GOAL), math.inf)


def best_lap(act: Callable[[Array], Array]) -> float:
    with closing(gymnasium.make("sim_bridge/Torcs-v0", **ENV_SETTINGS)) as env:
        observation, _ = env.reset(options={"race_laps": LAPS})
        best, ended = math.inf, False
        while not ended:  # a foul ends the race
            observation, _, terminated, truncated, info = env.step(act(observation))
            best, ended = min(best, info["lap_time"] or math.inf), terminated or truncated
    return best


def theirs(peer: Sbx) -> tuple[float, float]:
    """The seconds used, and the best lap by then."""
    seconds, best = 0.0, math.inf
    with closing(peer.model.env):
        while best >= GOAL and peer.model.num_timesteps < MOST_STEPS:
            began = time.monotonic()
            peer.learn(TEST_EVERY, min(1.0, peer.model.num_timesteps / THEIR_STEPS))
            seconds += time.monotonic() - began
            best = min(best, best_lap(peer.act))
    return seconds, best


if __name__ == "__main__":
    torch.set_num_threads(1)  # at these sizes one thread is the faster
    torch.set_flush_denormal(True)
    seeds, report = range(int(sys.argv[1]) if sys.argv[1:] else SEEDS), Report()
    table = report.table("seconds", ["Seconds", *(f"Seed {seed}" for seed in seeds), "Median"])
    our_times = [ours(seed) for seed in seeds]
    table.row("torcs-racer", *(f"{seconds:.1f}" for seconds in (*our_times, statistics.median(our_times))))
    results = [theirs(Sbx(seed)) for seed in seeds]
    their_median = statistics.median(seconds for seconds, _ in results)
    cells = [f"{seconds:.1f}" if lap < GOAL else f"over {seconds:.0f}" for seconds, lap in results]
    table.row("SBX", *cells, f"{their_median:.1f}")
    ratio = statistics.median(our_times) / their_median
    report.check("our median time / SBX's", ratio, most=0.2, shown=f"{ratio:.2f}")
    report.finish()
