"""The tables [net], [replay] and [noise]."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from racer.config.ranges import Few, Share, Steps, between

Width = Annotated[int, between(2, 8192)]
Widths = Annotated[tuple[Width, ...], Field(min_length=1, max_length=16)]
PerAction = Annotated[tuple[Annotated[float, between(0, 1000)], ...], Field(min_length=1)]


@dataclass(frozen=True)
class Network:
    """The networks"""

    hidden: Widths = (128, 128)
    """Widths of the hidden layers."""
    norm: Literal["none", "layer", "batch"] = "none"
    """Normalisation of the hidden layers."""
    init: Literal["uniform", "orthogonal", "xavier", "he"] = "uniform"
    """How the hidden layers' weights are drawn."""
    input_clip: Annotated[float, between(0, 1000)] = 0.0
    """Normalise observations and goals by their running statistics, and clip them to this; 0 is off."""
    frame_stack: Annotated[int, between(1, 32)] = 1
    """Observations seen at once."""
    frame_skip: Annotated[int, between(1, 32)] = 1
    """Steps of the environment per action."""
    actor: str = ""
    """Your own torch module for the actor, as MODULE:NAME."""
    critic: str = ""
    """The same for the critic."""
    critic_hidden: Annotated[tuple[Width, ...], Field(max_length=16)] = ()
    """Widths of the critics' hidden layers, if they are to differ from the actor's."""
    filters: Annotated[tuple[Annotated[int, between(1, 512)], ...], Field(min_length=1, max_length=8)] = (16, 32)
    """Channels of each convolution in the encoder of pictures."""
    kernels: tuple[Annotated[int, between(1, 16)], ...] = (4, 3)
    """Pixels each way that each convolution reads at once."""
    strides: tuple[Annotated[int, between(1, 16)], ...] = (4, 2)
    """Pixels by which each convolution moves on."""
    code_size: Annotated[int, between(1, 2048)] = 48
    """Numbers into which the encoder turns a picture."""


@dataclass(frozen=True)
class Replaying:
    """The replay buffer"""

    capacity: Annotated[int, between(1, 10**13)] = 300_000
    """Transitions kept."""
    recent: Share = 1.0
    """Batches are drawn from the newest transitions, this share of all so far, but from 4000 at least."""
    priority: Share = 0.0
    """Exponent on the TD error in prioritised replay; 0 samples uniformly."""
    importance: Share = 0.4
    """Exponent of the importance weights at the start; it rises to 1."""
    hindsight: Literal["none", "future", "final"] = "none"
    """Which achieved goals relabel an episode (goal environments)."""
    hindsight_goals: Few = 4
    """Relabelled copies of each transition, with future."""
    mirror: bool = False
    """Store each transition's mirror image too. Pictures have none, and your own terms must declare theirs."""


@dataclass(frozen=True)
class Exploration:
    """Exploration noise"""

    kind: Literal["ou", "gaussian", "pink", "red", "epsilon", "none"] = "ou"
    """Ornstein-Uhlenbeck, white, 1/f or 1/f² noise on the action, or a random action with probability epsilon."""
    sigma: PerAction = (0.3,)
    """Standard deviation per action (steering, then throttle), on the scale -1 to 1. The last repeats."""
    theta: PerAction = (3.0,)
    """OU's pull towards its mean per action, in 1/s. Outside TORCS a step counts as 0.1 s."""
    mean: Annotated[tuple[Annotated[float, between(-1, 1)], ...], Field(min_length=1)] = (0.0,)
    """OU's mean per action."""
    epsilon: Share = 1.0
    """Probability of a random action at the start, with the kind epsilon."""
    hold: Annotated[float, between(0, 1000)] = 0.0
    """Seconds for which each draw is held."""
    spread: Share = 0.0
    """Each car's noise is scaled by a number between 1 - spread and 1 + spread."""
    spread_by: Literal["car", "episode"] = "episode"
    """Whether that number is fixed per car or drawn per episode."""
    decay: Literal["linear", "exponential"] = "linear"
    """How the noise shrinks."""
    final: Share = 0.2
    """Share of the noise, or of epsilon, that is left after the decay."""
    decay_share: Annotated[float, between(1e-6, 1)] = 1.0
    """Share of the run that the decay takes."""
    warm_up: Steps = 1000
    """Steps of random actions at the start of a run without a saved driver."""
