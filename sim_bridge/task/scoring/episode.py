"""How episodes start, score and end."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from sim_bridge.errors import require, unknown
from sim_bridge.plugins import is_plugin, name_of
from sim_bridge.task.scoring.rewards import REWARD_TERMS, REWARDS

MOST_GHOSTS = 20


class Weights(dict[str, float]):
    """Hashable, as a field of frozen settings has to be."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


def _checked_weights(terms: Mapping[Any, Any]) -> Weights:
    weights = Weights()
    for given, weight in terms.items():
        name = name_of(given) if callable(given) else str(given)
        if not (is_plugin(name) or name in REWARD_TERMS):
            raise unknown("reward term", name, REWARD_TERMS, "Your own is MODULE:NAME, in quotes in a config file.")
        is_number = isinstance(weight, Real) and not isinstance(weight, bool) and math.isfinite(weight)
        require(is_number, f"In reward_terms, the weight of {name}", weight, "a finite number")
        weights[name] = float(weight)
    return weights


@dataclass(frozen=True)
class Episode:
    reward: str = "progress"
    """progress (metres gained), pace (the same per control period, less costs), classic, none, or MODULE:FUNCTION."""
    reward_terms: dict[str, float] = Weights()  # noqa: RUF009 (never changed)
    """Terms to add to the reward, each with its weight: progress, crash, damage, steering, margin, running_wide,
    overspeed, skid, passing, threat, closeness, contact, MODULE:NAME."""
    endings: tuple[str, ...] = ()
    """Your own endings, as MODULE:NAME. The built-in ones stay."""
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
    noisy_share: float = 0.0
    """Share of episodes in which the range finders and the opponent sensors are as noisy as with `noisy`."""
    ghosts: int = 0
    """The most ghosts around each car. They follow the robots' laps, and touching one is a crash (batch only)."""
    sketch_share: float = 0.0
    """Share of episodes in which the map is only a sketch, like one that a driver has made by itself."""

    def __post_init__(self) -> None:
        for name in ("time_limit", "track_limit", "stall_time"):
            require(getattr(self, name) > 0, name, getattr(self, name), "above 0")
        for name in ("crash_cost", "damage_cost", "steering_cost", "damage_limit", "margin", "margin_cost"):
            require(getattr(self, name) >= 0, name, getattr(self, name), "0 or more")
        for name in ("random_starts", "retries", "late_replies", "noisy_share", "sketch_share"):
            require(0 <= getattr(self, name) <= 1, name, getattr(self, name), "from 0 to 1")
        require(0 <= self.ghosts <= MOST_GHOSTS, "ghosts", self.ghosts, f"from 0 to {MOST_GHOSTS}")
        if not (is_plugin(self.reward) or self.reward in REWARDS):
            raise unknown("reward", self.reward, REWARDS, "Your own is MODULE:FUNCTION.")
        for name in self.endings:
            require(is_plugin(name), "An entry of endings", name, "your own MODULE:NAME; the others are always on")
        object.__setattr__(self, "reward_terms", _checked_weights(self.reward_terms))
