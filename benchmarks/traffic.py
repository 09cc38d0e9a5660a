"""What a car's step costs in traffic, in CPU time of the whole environment."""

import statistics
import time
from contextlib import closing
from typing import Any

import numpy as np

import racer
from benchmarks.common import DEFAULT_DRIVER, ROUNDS, torcs_seconds
from benchmarks.report import Report
from racer.collect.problems import problem_of
from racer.training.layers import build_config
from sim_bridge.envs.vector import TorcsVectorEnv

CARS, STEPS = 64, 400
DRIVER = racer.load(DEFAULT_DRIVER)
SETTINGS = problem_of(build_config()).env_arguments()
WITH_EYES = (*SETTINGS["observation"], "traffic")
CASES: dict[str, dict[str, Any]] = {
    "alone": {},
    "in races of four": {"cars_per_race": 4},
    "in races of four, observing traffic": {"cars_per_race": 4, "observation": WITH_EYES},
    "among six ghosts, observing traffic": {"ghosts": 6, "observation": WITH_EYES},
}


def step_cost(**changes: Any) -> float:
    """Microseconds per car. The driver is blind, so the cars do touch."""
    with closing(TorcsVectorEnv(CARS, autoreset_mode="SameStep", **SETTINGS | changes)) as env:
        observation, _ = env.reset(seed=0)
        seconds = -torcs_seconds(env)
        for _ in range(STEPS):
            actions = DRIVER.act(np.ascontiguousarray(observation[:, : DRIVER.policy.shapes.inputs]))
            began = time.process_time()
            observation = env.step(actions)[0]
            seconds += time.process_time() - began
        return 1e6 * (seconds + torcs_seconds(env)) / (STEPS * CARS)


if __name__ == "__main__":
    rounds = [{name: step_cost(**changes) for name, changes in CASES.items()} for _ in range(ROUNDS)]
    costs = {name: statistics.median(readings[name] for readings in rounds) for name in CASES}
    report = Report()
    table = report.table("costs", ["A car's step", "µs", "Ratio"])
    for name, cost in costs.items():
        table.row(name, round(cost), cost / costs["alone"])
    report.check("in races of four / alone", costs["in races of four, observing traffic"] / costs["alone"], most=2)
    report.finish()
