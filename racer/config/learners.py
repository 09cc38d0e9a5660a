"""The settings of each algorithm, and what it cannot be combined with. Together they are the table [learner]."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any

from racer.config.ranges import Count, Few, Range, Share, StepSize, Table, Weight
from sim_bridge.errors import require
from sim_bridge.plugins import is_plugin

if TYPE_CHECKING:
    from racer.config.schema import Config


@dataclass(frozen=True)
class LearnerSettings(Table):
    """Every algorithm"""

    prefix = "learner."

    algorithm: str = "td3"
    """td3, dqn, ppo, sac, or your own learner as MODULE:NAME."""
    gamma: Share = 0.98
    """Discount per step."""
    n_step: Few = 3
    """Rewards summed before bootstrapping (off-policy)."""
    batch_size: Count = 256
    """Transitions per update."""
    rate: StepSize = 1e-3
    """Adam's step size for critics and value functions."""
    actor_rate: StepSize = 3e-4
    """Adam's step size for actors."""
    encoder_rate: StepSize = 3e-4
    """Adam's step size for the picture encoder."""
    final_rate: Share = 0.1
    """Share of those step sizes that is left at the end of the run."""
    weight_decay: Share = 0.0
    """AdamW's decay of actors and critics. Without it their weights keep growing in a long run."""
    reward_scale: Annotated[float, Range(1e-9, 1e6)] = 1.0
    """Rewards are multiplied by this for learning."""
    gradient_clip: Weight = 0.0
    """Largest norm of a network's gradient; 0 is off."""
    tau: StepSize = 0.02
    """How far target networks move per target update; 1 copies them."""
    target_every: Count = 2
    """Updates between target updates."""
    saturation_cost: Share = 0.0
    """Cost of an actor's squared output, before any tanh or clipping (td3, ppo)."""
    averaging: Share = 0.0
    """Trials and drivers take the actor's running average over about this share of the updates so far; 0 is off."""
    crash_setback: Annotated[float, Range(0, 60)] = 0.0
    """A crash is valued as having to drive this many seconds again; with 0 it is the end of all reward (off-policy)."""
    options: dict[str, Any] = field(default_factory=dict)
    """Further settings of sac or of your own learner, as a table in a config file."""

    @staticmethod
    def conflicts(config: "Config") -> Iterator[str]:
        """The reasons why this algorithm cannot run with these settings."""
        yield from ()


@dataclass(frozen=True)
class Td3Settings(LearnerSettings):
    """td3, which with these is also DDPG and the ensemble"""

    critics: Few = 2
    """Critics, of which the lowest gives the target (also sac)."""
    actors: Few = 1
    """Actors, among whose proposals the critics choose."""
    actor_every: Count = 2
    """Updates between actor updates (also sac)."""
    target_noise: Share = 0.1
    """Spread of the noise on target actions, which is clipped at 2.5 times this."""
    smoothness: Weight = 0.0
    """Cost of the actor's squared change of steering from the previous step, which it must see in motion."""
    huber_delta: Weight = 0.0
    """TD error, in scaled reward, beyond which the critics' loss is linear; 0 keeps it squared."""

    @staticmethod
    def conflicts(config: "Config") -> Iterator[str]:
        if config.learner.double:
            yield "learner.double belongs to dqn. td3 has learner.critics for that purpose."
        if config.learner.atoms:
            yield "learner.atoms belongs to dqn and ppo."


@dataclass(frozen=True)
class CategoricalSettings(LearnerSettings):
    """A categorical value distribution, for dqn (C51) and ppo"""

    atoms: int = 0
    """Atoms of the distribution; 0 is a plain value."""
    support: tuple[float, ...] = ()
    """Lowest and highest atom, in scaled reward; by default they follow the rewards seen."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.atoms == 0 or 2 <= self.atoms <= 1001, "learner.atoms", self.atoms, "0, or from 2 to 1001")
        if self.support:
            sound = len(self.support) == 2 and -math.inf < self.support[0] < self.support[1] < math.inf
            require(sound, "learner.support", self.support, "a low and a higher number")
            require(self.atoms > 0, "learner.atoms", self.atoms, "2 or more, since learner.support places atoms")


@dataclass(frozen=True)
class DqnSettings(CategoricalSettings):
    """dqn"""

    double: bool = False
    """The online network picks the next action, and the target network values it."""

    @staticmethod
    def conflicts(config: "Config") -> Iterator[str]:
        if config.in_torcs and config.interface.actions != "discrete":
            yield "dqn needs interface.actions to be discrete."
        if config.noise.kind not in ("epsilon", "none"):
            yield "dqn has no continuous action to add noise to: set noise.kind to epsilon."
        if config.learner.actors > 1:
            yield "Several actors are built on td3: set learner.algorithm to it."


@dataclass(frozen=True)
class PpoSettings(CategoricalSettings):
    """ppo, which with these is also A2C"""

    gae_lambda: Share = 0.95
    """Decay of generalised advantage estimation."""
    clip_range: Share = 0.2
    """Clipping of the probability ratio; 0 is off."""
    epochs: Few = 10
    """Passes over each roll-out."""
    entropy_bonus: Share = 0.0
    """Weight of the policy's entropy."""
    initial_spread: Annotated[float, Range(1e-9, 1e6)] = 1.0
    """Standard deviation that a Gaussian policy starts with."""

    @staticmethod
    def conflicts(config: "Config") -> Iterator[str]:
        if config.sim.connect:
            yield "ppo drives many cars at once, so it cannot go with connect."
        if config.noise.kind != "none":
            yield "ppo explores by sampling its policy: set noise.kind to none."
        if config.replay.priority or config.replay.hindsight != "none":
            yield "ppo keeps no replay buffer, so replay.priority and replay.hindsight cannot go with it."
        if config.learner.n_step > 1:
            yield "ppo looks ahead by learner.gae_lambda: set learner.n_step to 1."
        if config.net.norm == "batch":
            yield "Batch norm would change ppo's probabilities between acting and learning: use layer."
        if config.learner.double:
            yield "learner.double belongs to dqn."
        if config.learner.actors > 1:
            yield "Several actors are built on td3: set learner.algorithm to it."


SCHEMAS: dict[str, type[LearnerSettings]] = {"td3": Td3Settings, "dqn": DqnSettings, "ppo": PpoSettings}


@dataclass(frozen=True)
class Learning(PpoSettings, DqnSettings, Td3Settings):
    """A config holds the settings of all algorithms, so that changing one word in it changes the algorithm."""

    def __post_init__(self) -> None:
        if not is_plugin(self.algorithm):
            object.__setattr__(self, "algorithm", self.algorithm.lower())
        super().__post_init__()

    @staticmethod
    def conflicts(config: "Config") -> Iterator[str]:
        return SCHEMAS.get(config.learner.algorithm, LearnerSettings).conflicts(config)
