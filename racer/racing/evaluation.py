"""Judges a driver: by a race from the grid, or by episodes of its Gymnasium environment."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np

from racer.consent import requests_in, require_consent
from racer.policies.flat_env import FlatEnv, make_vector, play
from racer.racing.baseline import RobotLap, best_robot
from racer.racing.driver import Driver
from racer.racing.entrants import Entrant
from racer.racing.event import Event, Outcome
from sim_bridge.errors import require

EPISODES_AT_ONCE = 10


def solo_events(entrant: Entrant, tracks: Sequence[str], laps: int, **settings: Any) -> list[Event]:
    """One per track, by default the driver's own. All are checked before any is raced."""
    tracks = tracks or entrant.tracks[: 1 if settings["connect"] else None]
    return [Event([entrant], track, laps, **settings) for track in tracks]


@contextmanager
def robots_beside(event: Event, wanted: bool = True) -> Iterator[Callable[[], RobotLap | None]]:
    """Times the robots meanwhile, and gives a function that waits for their best lap."""
    if event.connect or not wanted:  # a remote server does not tell its track
        yield lambda: None
        return
    called_off = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        try:
            yield thread.submit(best_robot, event.race.track, event.car_name, called_off=called_off).result
        finally:
            called_off.set()


def race_summary(event: Event, outcome: Outcome, robot: RobotLap | None = None) -> dict[str, Any]:
    """What a remote server cannot tell is None."""
    result = outcome.result
    return {
        "driver": event.entrants[event.followed].name,
        "track": event.track_name,
        "car": event.car_name,
        "finished": result.outcome == "finished",
        "outcome": result.outcome,
        "damage": result.damage,
        "best_lap": result.best_lap,
        "robot_best_lap": robot and robot.time,
        "robot": robot and robot.robot,
        "laps": [asdict(lap) for lap in result.laps],
        "top_speed": result.top_speed,
        "penalty": result.penalty,
        "off_road_share": outcome.style.off_road_share,
        "steering_reversals": outcome.style.steering_reversals,
        "recoveries": outcome.recoveries,
        "missed_replies": outcome.missed_replies,
        "ticks": outcome.ticks,
    }


def flat_env_of(driver: Driver, copies: int, **arguments: Any) -> FlatEnv:
    """A driver file may come from anyone, so it never chooses a command, a host or a reward function."""
    own = {name: value for name, value in driver.env_arguments.items() if name not in ("launch", "connect", "reward")}
    require_consent(f"The driver {driver.name}", requests_in({"env": driver.env, **own}))
    return FlatEnv(make_vector(driver.env, copies, **own | arguments), driver.policy.shapes.stack)


def episode_summary(driver: Driver, episodes: int, seed: int) -> dict[str, Any]:
    require(1 <= episodes <= 100_000, "episodes", episodes, "from 1 to 100000")
    require(seed >= 0, "seed", seed, "0 or more")
    flat_env = flat_env_of(driver, min(episodes, EPISODES_AT_ONCE))
    with closing(flat_env.env):
        returns, successes = zip(
            *(play(flat_env, driver.policy, seed + first) for first in range(0, episodes, flat_env.size)), strict=True
        )
    all_returns = np.concatenate(returns)[:episodes]
    summary = {
        "driver": driver.name,
        "env": driver.env,
        "episodes": episodes,
        "mean_return": float(all_returns.mean()),
        "std_return": float(all_returns.std()),
    }
    return (
        summary
        if successes[0] is None
        else summary | {"success_rate": float(np.concatenate(successes)[:episodes].mean())}
    )
