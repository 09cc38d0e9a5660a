"""Judges a driver: by a race from the grid, or by episodes of its Gymnasium environment."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np

from racer.drivers.driver import Driver
from racer.policies.flat_env import play
from racer.racing.baseline import ROBOT_LAPS, RobotLap, best_robot
from racer.racing.entrants import RecordedEntrant
from racer.racing.parallel import side_by_side
from racer.racing.replays import completed, race_of
from racer.racing.runner import RaceSettings, Runner
from racer.racing.series import require_own_race, series_of
from racer.records.record import Record
from racer.records.summary import Summary, summary_of, was_stopped
from sim_bridge.errors import RacerError, require
from sim_bridge.field.entrants import Entrant
from sim_bridge.torcs.install import has_engine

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


def with_robot_lap(summary: Summary, robot: RobotLap | None) -> Summary:
    return (
        summary | {"robot_best_lap": robot.time, "robot": robot.robot, "robot_laps": ROBOT_LAPS} if robot else summary
    )


def _summary_of_race(runner: Runner) -> Summary:
    return summary_of(runner.run())


def _raced(runners: Sequence[Runner], robots: bool) -> Iterator[Summary]:
    """On every core, and in their order. A race that Ctrl-C has stopped is the last."""
    jobs = [partial(_summary_of_race, runner) for runner in runners]
    with side_by_side(jobs, all(runner.is_portable for runner in runners)) as summaries:
        for runner in runners:
            with robots_beside(runner, robots) as robot_lap:
                summary = next(summaries)
                stopped = was_stopped(summary)
                summary = with_robot_lap(summary, None if stopped else robot_lap())
            yield summary
            if stopped:
                return


def _recorded_summary(record: Record, robots: bool) -> Summary:
    """Nothing drives the race again, unless its recording is too old to hold results."""
    record, robot = completed(record), None
    if robots and record.judged and has_engine():
        with suppress(RacerError):  # its track may not be at hand
            robot = best_robot(race_of(record).track, record.followed.car)
    return with_robot_lap(summary_of(record), robot)


def evaluated(
    entrant: Entrant, tracks: Sequence[str], settings: RaceSettings, opponents: Any, races: int, robots: bool
) -> Iterator[Summary]:
    """With `robots`, each summary has the built-in robots' best lap."""
    if isinstance(entrant, RecordedEntrant):
        require_own_race(entrant, tracks, settings, opponents, races > 1)
        yield _recorded_summary(entrant.record, robots)
    else:
        yield from _raced(series_of(entrant, tracks, settings, opponents, races), robots)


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
