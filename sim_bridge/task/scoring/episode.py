"""How episodes start, score and end."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import Field, NonNegativeFloat, PositiveFloat

from sim_bridge.errors import require, unknown
from sim_bridge.plugins import is_plugin
from sim_bridge.task.scoring.rewards import PACE_REWARDS, PACE_WEIGHTS, REWARD_TERMS, REWARDS

MOST_GHOSTS = 20
Share = Annotated[float, Field(ge=0, le=1)]


class Weights(dict[str, float]):
    """Hashable, as a field of frozen settings has to be."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


def _upgrade_step(term: str) -> str:
    weight = f"{PACE_WEIGHTS[term]:g}"
    return (
        f"Give the term {term} that cost as a negative weight: --episode.reward-terms.{term} {weight} as a flag, "
        f'reward_terms = {{ {term} = {weight} }} in a config, or reward_terms={{"{term}": {weight}}} in Python.'
    )


@dataclass(frozen=True)
class Episode:
    removed: ClassVar[dict[str, str]] = {f"{term}_cost": _upgrade_step(term) for term in PACE_WEIGHTS}

    reward: str = "progress"
    """progress (metres gained), pace (the same per control period, less costs), relative_pace (the same against the
    planned speed), classic, none, or MODULE:NAME."""
    reward_terms: dict[str, float] = Weights()  # noqa: RUF009 (never changed)
    """Terms to add to the reward, each with its weight: a built-in one, or your own as MODULE:NAME."""
    endings: tuple[str, ...] = ()
    """Your own endings, as MODULE:NAME. The built-in ones stay."""
    margin: NonNegativeFloat = 0.0
    """Metres to keep from a wall, a cut corner and the track limit."""
    time_limit: PositiveFloat = 120.0
    """Simulated seconds after which an episode is truncated."""
    track_limit: PositiveFloat = 1.0
    """The |trackPos| beyond which the car is off the track; 1 is the road's edge."""
    damage_limit: NonNegativeFloat = 0.0
    """Damage in one step beyond which the car has crashed."""
    end_on_foul: bool = True
    """End when TORCS voids the lap, for touching a wall or cutting a corner."""
    end_backwards: bool = True
    """End when the car faces backwards."""
    stall_time: PositiveFloat = 5.0
    """Simulated seconds below 5 km/h after which the car has stalled."""
    random_starts: Share = 0.0
    """Share of episodes that start at a random place and speed (batch transport only)."""
    retries: Share = 0.0
    """Share of crashes after which the car starts 1.5 to 3 seconds before the crash (batch transport only)."""
    race_seconds: NonNegativeFloat = 0.0
    """For so long a race goes on when a car's episode ends, and that car rejoins it behind another (batch only)."""
    late_replies: Share = 0.0
    """Share of ticks on which the previous controls stay in force, as when a server gets no reply in time."""
    noisy_share: Share = 0.0
    """Share of episodes in which the range finders and the opponent sensors are as noisy as with `noisy`."""
    ghosts: Annotated[int, Field(ge=0, le=MOST_GHOSTS)] = 0
    """The most ghosts around each car. They follow the robots' laps, and touching one is a crash (batch only)."""
    sketch_share: Share = 0.0
    """Share of episodes in which the map is only a sketch, like one that a driver has made by itself."""

    def __post_init__(self) -> None:
        if not (is_plugin(self.reward) or self.reward in REWARDS):
            raise unknown("reward", self.reward, REWARDS, "Your own is MODULE:NAME.")
        for name in self.endings:
            require(is_plugin(name), "An entry of endings", name, "your own MODULE:NAME; the others are always on")
        for name in self.reward_terms:
            if not (is_plugin(name) or name in REWARD_TERMS):
                raise unknown("reward term", name, REWARD_TERMS, "Your own is MODULE:NAME, in quotes in a config file.")
        object.__setattr__(self, "reward_terms", Weights(self.reward_terms))

    @property
    def weights(self) -> dict[str, float]:
        """Of all terms that are added to the reward. `pace` brings four, whose weights reward_terms may change."""
        if self.reward not in PACE_REWARDS:
            return dict(self.reward_terms)
        weights = PACE_WEIGHTS | self.reward_terms
        return {name: weight for name, weight in weights.items() if name != "margin" or self.margin}

    @property
    def has_own_terms(self) -> bool:
        return any(map(is_plugin, (self.reward, *self.reward_terms, *self.endings)))
