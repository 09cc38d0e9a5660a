"""The tables [net], [replay] and [noise]."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from racer.config.ranges import Few, Range, Share, Steps, Table
from sim_bridge.errors import require
from sim_bridge.task.observations.table import MIRRORED_TERMS

if TYPE_CHECKING:
    from racer.config.schema import Config


@dataclass(frozen=True)
class Network(Table):
    """The networks"""

    prefix = "net."

    hidden: Annotated[tuple[int, ...], Range(2, 8192)] = (128, 128)
    """Widths of the hidden layers."""
    norm: Literal["none", "layer", "batch"] = "none"
    """Normalisation of the hidden layers."""
    init: Literal["uniform", "orthogonal", "xavier", "he"] = "uniform"
    """How the hidden layers' weights are drawn."""
    input_clip: Annotated[float, Range(0, 1000)] = 0.0
    """Normalise observations and goals by their running statistics, and clip them to this; 0 is off."""
    frame_stack: Annotated[int, Range(1, 32)] = 1
    """Observations seen at once."""
    frame_skip: Annotated[int, Range(1, 32)] = 1
    """Steps of the environment per action."""
    actor: str = ""
    """Your own torch module for the actor, as MODULE:NAME."""
    critic: str = ""
    """The same for the critic."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 < len(self.hidden) <= 16, "net.hidden", self.hidden, "1 to 16 widths")


def _can_mirror(config: "Config") -> bool:
    interface = config.interface
    symmetric = interface.angles == tuple(-angle for angle in reversed(interface.angles))
    fitting = symmetric and interface.actions != "discrete" and set(interface.observation) <= set(MIRRORED_TERMS)
    return fitting and config.racing and config.learner.algorithm != "ppo"


@dataclass(frozen=True)
class Replaying(Table):
    """The replay buffer"""

    prefix = "replay."

    capacity: Annotated[int, Range(1, 1e13)] = 300_000
    """Transitions kept."""
    priority: Share = 0.0
    """Exponent on the TD error in prioritised replay; 0 samples uniformly."""
    importance: Share = 0.4
    """Exponent of the importance weights at the start; it rises to 1."""
    hindsight: Literal["none", "future", "final"] = "none"
    """Which achieved goals relabel an episode (goal environments)."""
    hindsight_goals: Few = 4
    """Relabelled copies of each transition, with future."""
    mirror: bool = False
    """Store each transition's mirror image too (not for classic, opponents, pictures or your own terms)."""

    def conflicts(self, config: "Config") -> Iterator[str]:
        if self.capacity < config.learner.batch_size and config.learner.algorithm != "ppo":
            yield "replay.capacity must be at least learner.batch_size."
        if self.mirror and not _can_mirror(config):
            yield (
                f"replay.mirror needs a race seen through {', '.join(MIRRORED_TERMS)} alone, symmetric angles, "
                "continuous actions and a learner with replay. Switch it off."
            )
        if self.hindsight == "none":
            return
        if config.racing:
            yield "Hindsight needs goals: set env to a goal environment, such as sim_bridge/TorcsStop-v0."
        if config.learner.n_step > 1 or config.net.frame_stack > 1:
            yield "Hindsight relabels single steps: set learner.n_step and net.frame_stack to 1."


@dataclass(frozen=True)
class Exploration(Table):
    """Exploration noise"""

    prefix = "noise."

    kind: Literal["ou", "gaussian", "pink", "red", "epsilon", "none"] = "ou"
    """Ornstein-Uhlenbeck, white, 1/f or 1/f² noise on the action, or a random action with probability epsilon."""
    sigma: Annotated[tuple[float, ...], Range(0, 1000)] = (0.3,)
    """Standard deviation per action (steering, then throttle), on the scale -1 to 1. The last repeats."""
    theta: Annotated[tuple[float, ...], Range(0, 1000)] = (3.0,)
    """OU's pull towards its mean per action, in 1/s. Outside TORCS a step counts as 0.1 s."""
    mean: Annotated[tuple[float, ...], Range(-1, 1)] = (0.0,)
    """OU's mean per action."""
    epsilon: Share = 1.0
    """Probability of a random action at the start, with the kind epsilon."""
    hold: Annotated[float, Range(0, 1000)] = 0.0
    """Seconds for which each draw is held."""
    spread: Share = 0.0
    """Each car's noise is scaled by a number between 1 - spread and 1 + spread."""
    spread_by: Literal["car", "episode"] = "episode"
    """Whether that number is fixed per car or drawn per episode."""
    decay: Literal["linear", "exponential"] = "linear"
    """How the noise shrinks."""
    final: Share = 0.2
    """Share of the noise, or of epsilon, that is left after the decay."""
    decay_share: Annotated[float, Range(1e-6, 1)] = 1.0
    """Share of the run that the decay takes."""
    warm_up: Steps = 1000
    """Steps of random actions at the start of a run without a saved driver."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("sigma", "theta", "mean"):
            require(len(getattr(self, name)) > 0, f"noise.{name}", getattr(self, name), "one or more numbers")
