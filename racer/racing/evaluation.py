"""Judges a driver: by a race from the grid, or by episodes of its Gymnasium environment."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np

from racer.drivers.driver import Driver
from racer.policies.flat_env import play
from racer.racing.baseline import ROBOT_LAPS, RobotLap
from racer.racing.runner import RaceResults, Runner
from racer.records.standings import standings
from sim_bridge.errors import require

EPISODES_AT_ONCE = 10


@contextmanager
def robots_beside(runner: Runner, wanted: bool = True) -> Iterator[Callable[[], RobotLap | None]]:
    """Times the robots meanwhile, and gives a function that waits for their best lap."""
    if not wanted:
        yield lambda: None
        return
    called_off = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        try:
            yield thread.submit(runner.robot_lap, called_off).result
        finally:
            called_off.set()


def race_summary(runner: Runner, results: RaceResults, robot: RobotLap | None = None) -> dict[str, Any]:
    """What a remote server cannot tell is None."""
    result, names = results.followed, [entrant.name for entrant in runner.entrants]
    return {
        "driver": runner.followed.name,
        "track": runner.track_name,
        "car": runner.car_name,
        "finished": result.outcome == "finished",
        "outcome": result.outcome,
        "position": result.position,
        "damage": result.damage,
        "best_lap": result.best_lap,
        "robot_best_lap": robot and robot.time,
        "robot": robot and robot.robot,
        "robot_laps": robot and ROBOT_LAPS,
        "laps": [asdict(lap) for lap in result.laps],
        "top_speed": result.top_speed,
        "penalty": result.penalty,
        "off_road_share": results.style.off_road_share,
        "steering_reversals": results.style.steering_reversals,
        "recoveries": results.recoveries,
        "missed_replies": results.missed_replies,
        "ticks": results.ticks,
        "grid": None if runner.is_remote else runner.settings.followed + 1,
        "standings": None if runner.is_remote else standings(names, runner.car_names, results.by_place),
    }


def episode_summary(driver: Driver, episodes: int, seed: int) -> dict[str, Any]:
    require(1 <= episodes <= 100_000, "episodes", episodes, "from 1 to 100000")
    require(seed >= 0, "seed", seed, "0 or more")
    flat_env = driver.make_flat_env(min(episodes, EPISODES_AT_ONCE))
    with closing(flat_env.env):
        rounds = [play(flat_env, driver.policy, seed + first) for first in range(0, episodes, flat_env.size)]
    returns = np.concatenate([returns for returns, _ in rounds])[:episodes]
    summary = {
        "driver": driver.name,
        "env": driver.env,
        "episodes": episodes,
        "mean_return": float(returns.mean()),
        "std_return": float(returns.std()),
    }
    if told := [successes for _, successes in rounds if successes is not None]:
        summary["success_rate"] = float(np.concatenate(told)[:episodes].mean())
    return summary
