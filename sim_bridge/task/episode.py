"""How episodes start, score and end."""

import importlib
import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError, require, unknown
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.geometry import Atlas
from sim_bridge.task.track_map import TrackMap

RewardFunction = Callable[[Telemetry, Array, Telemetry], Array]
STALL_SPEED = 5.0  # km/h along the road


@dataclass(frozen=True)
class Episode:
    reward: str = "progress"
    """progress (metres gained), pace (the same per nominal control period, less costs), classic, or MODULE:FUNCTION."""
    crash_cost: float = 10.0
    """Metres that `pace` takes off for a crash."""
    damage_cost: float = 0.05
    """Metres that `pace` takes off per point of damage."""
    steering_cost: float = 0.2
    """Metres that `pace` takes off per squared change of steering."""
    margin: float = 0.0
    """Metres to keep from a wall, a cut corner and the track limit."""
    margin_cost: float = 2.0
    """Metres that `pace` takes off per step, for each metre inside that margin."""
    time_limit: float = 120.0
    """Simulated seconds after which an episode is truncated."""
    track_limit: float = 1.0
    """The |trackPos| beyond which the car is off the track; 1 is the road's edge."""
    damage_limit: float = 0.0
    """Damage in one step beyond which the car has crashed."""
    end_on_foul: bool = True
    """End when TORCS voids the lap, for touching a wall or cutting a corner."""
    end_backwards: bool = True
    """End when the car faces backwards."""
    stall_time: float = 5.0
    """Simulated seconds below 5 km/h after which the car has stalled."""
    random_starts: float = 0.0
    """Share of episodes that start at a random place and speed (batch transport only)."""
    retries: float = 0.0
    """Share of crashes after which the car starts 1.5 to 3 seconds before the crash (batch transport only)."""
    late_replies: float = 0.0
    """Share of ticks on which the previous controls stay in force, as when a server gets no reply in time."""

    def __post_init__(self) -> None:
        for name in ("time_limit", "track_limit", "stall_time"):
            require(getattr(self, name) > 0, name, getattr(self, name), "above 0")
        for name in ("crash_cost", "damage_cost", "steering_cost", "damage_limit", "margin", "margin_cost"):
            require(getattr(self, name) >= 0, name, getattr(self, name), "0 or more")
        for name in ("random_starts", "retries", "late_replies"):
            require(0 <= getattr(self, name) <= 1, name, getattr(self, name), "from 0 to 1")
        if self.reward not in ("progress", "pace", "classic") and ":" not in self.reward:
            raise unknown("reward", self.reward, ["progress", "pace", "classic"], "Your own is MODULE:FUNCTION.")


class Ending(IntEnum):
    """Those up to ELIMINATED terminate an episode; the later ones truncate it."""

    NONE = 0
    CRASH = 1
    FOUL = 2
    OFF_TRACK = 3
    BACKWARDS = 4
    STALLED = 5
    ELIMINATED = 6
    TIME_LIMIT = 7
    FINISHED = 8
    RELAUNCH = 9
    FAULT = 10


def classic_reward(before: Telemetry, action: Array, after: Telemetry) -> Array:
    speed, angle = after.speed_x, after.angle
    along = speed * np.cos(angle) - np.abs(speed * np.sin(angle)) - speed * np.abs(after.track_pos)
    return np.where(after.damage > before.damage, -1.0, along)


def load_reward(name: str) -> RewardFunction:
    module, _, function = name.partition(":")
    try:
        found = getattr(importlib.import_module(module), function)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise RacerError(f"Cannot load the reward {name}: {error}. Put its folder on PYTHONPATH.") from None
    try:
        inspect.signature(found).bind("before", "action", "after")
    except (TypeError, ValueError):
        raise RacerError(f"The reward {name} must be a function of (before, action, after), and is not.") from None
    return found


def _as_reward(result: Any) -> float:
    try:
        reward = float(result)
    except (TypeError, ValueError):
        reward = math.nan
    require(math.isfinite(reward), "The result of your reward function", result, "one finite number")
    return reward


class Referee:
    """Scores the steps of many cars, and ends their episodes."""

    def __init__(
        self,
        episode: Episode,
        period: float,
        cars: int,
        reward: RewardFunction | None = None,
        maps: Sequence[TrackMap] = (),
    ) -> None:
        self._episode, self._period = episode, period
        self._atlas = Atlas(maps) if maps and episode.margin else None
        self._function = reward or (load_reward(episode.reward) if ":" in episode.reward else None)
        self.seconds = np.zeros(cars)
        self.metres = np.zeros(cars)
        self._slow_for = np.zeros(cars)
        self._race_laps = np.zeros(cars)
        self._time_limit = np.zeros(cars)

    def reset(self, cars: Array, race_laps: Array, lap_limit: Array) -> None:
        """Cars with race laps drive that many, each within TORCS's own limit, whatever the time limit."""
        self.seconds[cars] = self.metres[cars] = self._slow_for[cars] = 0
        self._race_laps[cars] = np.where(race_laps > 0, race_laps, np.inf)[cars]
        self._time_limit[cars] = np.where(race_laps > 0, race_laps * lap_limit, self._episode.time_limit)[cars]

    def judge(self, before: Telemetry, after: Telemetry, seconds: Array) -> Array:
        """An Ending per car."""
        episode = self._episode
        self.seconds += seconds
        self.metres += after.raced - before.raced
        self._slow_for = (self._slow_for + seconds) * (after.speed_x * np.cos(after.angle) < STALL_SPEED)
        endings = np.zeros(len(seconds), int)
        for ending, happened in (  # a later one outranks an earlier
            (Ending.TIME_LIMIT, self.seconds >= self._time_limit - 1e-6),
            (Ending.FINISHED, after.laps >= self._race_laps),
            (Ending.STALLED, self._slow_for >= episode.stall_time),
            (Ending.BACKWARDS, episode.end_backwards and np.abs(after.angle) > np.pi / 2),
            (Ending.OFF_TRACK, np.abs(after.track_pos) > episode.track_limit),
            (Ending.FOUL, episode.end_on_foul and after.fouls > before.fouls),
            (Ending.CRASH, after.damage - before.damage > episode.damage_limit),
        ):
            endings[happened] = ending
        return endings

    def reward(
        self, before: Telemetry, actions: Array, after: Telemetry, seconds: Array, swerve: Array, crashed: Array
    ) -> Array:
        episode, gained = self._episode, after.raced - before.raced
        if self._function:  # the user's function sees one car at a time
            cars = zip(before.data, actions, after.data, strict=True)
            results = [self._function(Telemetry(old), action, Telemetry(new.copy())) for old, action, new in cars]
            return np.array([_as_reward(result) for result in results])
        if episode.reward == "classic":
            return classic_reward(before, actions, after)
        if episode.reward == "progress":
            return gained
        costs = (
            episode.crash_cost * crashed
            + episode.damage_cost * (after.damage - before.damage)
            + episode.steering_cost * swerve**2
        )
        if self._atlas:
            intrusion = np.maximum(episode.margin - self._atlas.clearance(after, episode.track_limit), 0)
            costs += episode.margin_cost * intrusion
        return gained * self._period / np.maximum(seconds, 1e-3) - costs
