"""Wall time until a noise-free valid lap of g-track-1 beats the championship robot's: ours and the peers'.

Their clock stops while they are tested, and ours does not. Each side's schedules span a budget that suits it.

    python -m benchmarks.time_to_beat [SEEDS]
"""

import math
import statistics
import sys
import time
from contextlib import closing

import gymnasium
import torch

import racer
from benchmarks.champion import CHAMPION_LAPS
from benchmarks.common import Targets, print_row, print_table, scratch
from benchmarks.peers import ENV_SETTINGS, Peer, Sbx, StableBaselines3

GOAL = CHAMPION_LAPS["g-track-1"]
OUR_STEPS, THEIR_STEPS = 80_000, 150_000
MOST_STEPS = 3 * THEIR_STEPS  # a peer that needs more counts with the time that it has used
TEST_EVERY = 10_240  # steps
LAPS = 2


def ours(seed: int) -> float:
    times = []

    def stop_at_goal(status: racer.Status) -> None:
        if any(trial.get("eval/lap_time", math.inf) < GOAL for trial in status.trials):
            times.append(time.monotonic() - began)
            status.stop()

    with scratch() as folder:
        began = time.monotonic()
        racer.train(steps=OUR_STEPS, seed=seed, out=folder, callbacks=[stop_at_goal])
        if racer.load(folder).training.get("eval/lap_time", math.inf) < GOAL:  # perhaps only in its last trial
            times.append(time.monotonic() - began)
    return min(times, default=math.inf)


def best_lap(peer: Peer) -> float:
    with closing(gymnasium.make("sim_bridge/Torcs-v0", **ENV_SETTINGS)) as env:
        observation, _ = env.reset(options={"race_laps": LAPS})
        best, ended = math.inf, False
        while not ended:  # a foul ends the race
            action, _ = peer.model.predict(observation, deterministic=True)
            observation, _, terminated, truncated, info = env.step(action)
            best, ended = min(best, info["lap_time"] or math.inf), terminated or truncated
    return best


def theirs(peer: Peer) -> tuple[float, float]:
    """The seconds used, and the best lap by then."""
    seconds, best = 0.0, math.inf
    with closing(peer.model.env):
        while best >= GOAL and peer.model.num_timesteps < MOST_STEPS:
            began = time.monotonic()
            peer.learn(TEST_EVERY, min(1.0, peer.model.num_timesteps / THEIR_STEPS))
            seconds += time.monotonic() - began
            best = min(best, best_lap(peer))
    return seconds, best


if __name__ == "__main__":
    torch.set_num_threads(1)  # at these sizes one thread is the faster
    torch.set_flush_denormal(True)
    seeds, targets = range(int(sys.argv[1]) if sys.argv[1:] else 3), Targets()
    print_table(["Seconds", *(f"Seed {seed}" for seed in seeds), "Median"])
    our_times = [ours(seed) for seed in seeds]
    print_row("torcs-racer", *our_times, statistics.median(our_times))
    medians = []
    for kind in (StableBaselines3, Sbx):
        results = [theirs(kind(seed)) for seed in seeds]
        medians.append(statistics.median(seconds for seconds, _ in results))
        cells = [seconds if lap < GOAL else f"over {seconds:.0f} ({lap:.3f} s)" for seconds, lap in results]
        print_row(kind.__name__, *cells, medians[-1])
    targets.check("our median time / the faster peer's", statistics.median(our_times) / min(medians), most=0.1)
    targets.exit()
