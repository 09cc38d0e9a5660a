"""The table [learner]. Each algorithm has a class of its own, with the settings that it uses and no others."""

from dataclasses import dataclass, field, fields
from typing import Annotated, Any, ClassVar

from racer.config.ranges import Count, Factor, Few, Share, StepSize, Weight, between
from sim_bridge.errors import RacerError, require, unknown
from sim_bridge.plugins import is_plugin
from sim_bridge.settings import Values, merged

MOST_ATOMS = 1001


@dataclass(frozen=True)
class LearnerSettings:
    """What every algorithm has."""

    on_policy: ClassVar[bool] = False

    algorithm: str = "td3"
    """td3, dqn, ppo, sac, dagger, or your own learner as MODULE:NAME."""
    gamma: Share = 0.98
    """Discount per step."""
    batch_size: Count = 256
    """Transitions per update."""
    rate: StepSize = 1e-3
    """Adam's step size for critics and value functions."""
    encoder_rate: StepSize = 3e-4
    """Adam's step size for the picture encoder."""
    final_rate: Share = 0.1
    """Share of the step sizes that is left at the end of the run."""
    weight_decay: Share = 0.0
    """AdamW's decay of actors and critics. Without it their weights keep growing in a long run."""
    reward_scale: Factor = 1.0
    """Rewards are multiplied by this for learning."""
    gradient_clip: Weight = 0.0
    """Largest norm of a network's gradient; 0 is off."""
    averaging: Share = 0.0
    """Trials and drivers take the actor's running average over about this share of the updates so far; 0 is off."""

    def __post_init__(self) -> None:
        if not is_plugin(self.algorithm):
            object.__setattr__(self, "algorithm", self.algorithm.lower())

    def chosen_by(self, values: Values) -> "LearnerSettings":
        """The settings of the algorithm that these values name. Those of other algorithms are refused."""
        algorithm = values.get("algorithm", self.algorithm)
        kind = settings_class(algorithm)
        if foreign := foreign_settings(algorithm, values):
            raise RacerError(" ".join(foreign.values()))
        return self if type(self) is kind else kind()


@dataclass(frozen=True)
class OffPolicySettings(LearnerSettings):
    n_step: Few = 3
    """Rewards summed before bootstrapping."""
    tau: StepSize = 0.02
    """How far target networks move per target update; 1 copies them."""
    target_every: Count = 2
    """Updates between target updates."""
    crash_setback: Annotated[float, between(0, 60)] = 0.0
    """A crash is valued as having to drive this many seconds again; with 0 it is the end of all reward."""


@dataclass(frozen=True)
class ActorSettings(LearnerSettings):
    actor_rate: StepSize = 3e-4
    """Adam's step size for actors."""


@dataclass(frozen=True)
class SaturatingActorSettings(ActorSettings):
    saturation_cost: Share = 0.0
    """Cost of an actor's squared output, before any tanh or clipping."""


@dataclass(frozen=True)
class ActorCriticSettings(ActorSettings, OffPolicySettings):
    critics: Few = 2
    """Critics, of which the lowest gives the target."""
    actor_every: Count = 2
    """Updates between actor updates."""


@dataclass(frozen=True)
class CategoricalSettings(LearnerSettings):
    atoms: int = 0
    """Atoms of a categorical value distribution, as in C51; 0 is a plain value."""
    support: tuple[float, ...] = ()
    """Lowest and highest atom, in scaled reward; by default they follow the rewards seen."""

    def __post_init__(self) -> None:
        super().__post_init__()
        fitting = self.atoms == 0 or 2 <= self.atoms <= MOST_ATOMS
        require(fitting, "learner.atoms", self.atoms, f"0, or from 2 to {MOST_ATOMS}")
        if self.support:
            sound = len(self.support) == 2 and self.support[0] < self.support[1]
            require(sound, "learner.support", self.support, "a low and a higher number")
            require(self.atoms > 0, "learner.atoms", self.atoms, "2 or more, since learner.support places atoms")


@dataclass(frozen=True)
class Td3Settings(SaturatingActorSettings, ActorCriticSettings):
    """With these it is also DDPG and the ensemble."""

    actors: Few = 1
    """Actors, among whose proposals the critics choose."""
    target_noise: Share = 0.1
    """Spread of the noise on target actions, which is clipped at 2.5 times this."""
    smoothness: Weight = 0.0
    """Cost of the actor's squared change of steering from the previous step, which it must see in motion."""
    huber_delta: Weight = 0.0
    """TD error, in scaled reward, beyond which the critics' loss is linear; 0 keeps it squared."""
    quantiles: Annotated[int, between(1, 256)] = 1
    """Quantiles of the return that each critic learns; with 1 it learns a plain value."""


@dataclass(frozen=True)
class SacSettings(ActorCriticSettings):
    initial_temperature: Factor = 0.1
    """Weight of the policy's entropy at the start. It is then learned."""
    target_entropy_per_action: float = -1.0
    """The entropy at which the temperature holds the policy, for each number of the action."""


@dataclass(frozen=True)
class DqnSettings(CategoricalSettings, OffPolicySettings):
    double: bool = False
    """The online network picks the next action, and the target network values it."""


@dataclass(frozen=True)
class PpoSettings(CategoricalSettings, SaturatingActorSettings):
    """With these it is also A2C."""

    on_policy: ClassVar[bool] = True

    gae_lambda: Share = 0.95
    """Decay of generalised advantage estimation."""
    clip_range: Share = 0.2
    """Clipping of the probability ratio; 0 is off."""
    epochs: Few = 10
    """Passes over each roll-out."""
    entropy_bonus: Share = 0.0
    """Weight of the policy's entropy."""
    initial_spread: Factor = 1.0
    """Standard deviation that a Gaussian policy starts with."""


@dataclass(frozen=True)
class DaggerSettings(SaturatingActorSettings):
    teacher: str = ""
    """The saved driver whose actions replace those that were taken. For dagger it is by default the car's champion."""
    teacher_share: Share = 0.1
    """Share of the run in which the teacher drives ever fewer of the episodes, before the student drives them all."""


@dataclass(frozen=True)
class Learning(PpoSettings, DqnSettings, Td3Settings, SacSettings, DaggerSettings):
    """Those of a user's own learner. It may build on any algorithm, so it has the settings of all."""

    on_policy: ClassVar[bool] = False  # only its class tells, and the loop checks that

    options: dict[str, Any] = field(default_factory=dict)
    """Further settings, which the learner names in its default_options."""


ALGORITHMS: dict[str, type[LearnerSettings]] = {
    "td3": Td3Settings,
    "sac": SacSettings,
    "dqn": DqnSettings,
    "ppo": PpoSettings,
    "dagger": DaggerSettings,
}


def settings_class(algorithm: Any) -> type[LearnerSettings]:
    if callable(algorithm) or is_plugin(str(algorithm)):
        return Learning
    if str(algorithm).lower() not in ALGORITHMS:
        raise unknown("learner.algorithm", str(algorithm), ALGORITHMS, "Your own learner is named MODULE:NAME.")
    return ALGORITHMS[algorithm.lower()]


def _names(kind: type[LearnerSettings]) -> set[str]:
    return {setting.name for setting in fields(kind)}


def users_of(setting: str) -> list[str]:
    return [algorithm for algorithm, kind in ALGORITHMS.items() if setting in _names(kind)]


def _why_foreign(name: str, algorithm: str) -> str:
    if name != "options":
        return f"learner.{name} belongs to {', '.join(users_of(name))}, and {algorithm} would ignore it. Leave it out."
    if settings_class(algorithm) is SacSettings:
        return (
            "sac no longer takes learner.options. Set learner.initial_temperature and "
            "learner.target_entropy_per_action directly."
        )
    return f"learner.options belongs to your own learners, and {algorithm} has no default_options. Leave it out."


def foreign_settings(algorithm: Any, values: Values) -> dict[str, str]:
    """Those of these values that belong to other algorithms, each with a message."""
    others = _names(Learning) - _names(settings_class(algorithm))
    return {name: _why_foreign(name, algorithm) for name in merged(values) if name in others}


def without_foreign(algorithm: Any, values: Values) -> dict[str, Any]:
    foreign = foreign_settings(algorithm, values)
    return {name: value for name, value in merged(values).items() if name not in foreign}
