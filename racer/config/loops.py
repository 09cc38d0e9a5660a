"""The table [loop], and what each outer loop cannot be combined with."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from racer.config.ranges import Range, Steps, Table
from sim_bridge.errors import require

if TYPE_CHECKING:
    from racer.config.schema import Config

LEAST_POLISH_CARS = 4  # per track


@dataclass(frozen=True)
class Looping(Table):
    """The loop of driving, learning and trials"""

    prefix = "loop."

    kind: Literal["plain", "cem-rl", "dyna", "polish"] = "plain"
    """The outer loop."""
    cars: Annotated[int, Range(1, 4096)] = 32
    """Cars, or copies of the environment, per collector."""
    round_steps: Annotated[int, Range(1, 1e5)] = 8
    """Steps of every car between exchanges with the learner; for ppo the roll-out, for cem-rl the generation."""
    updates_per_step: Annotated[float, Range(1e-6, 1000)] = 0.0625
    """Updates per transition collected, above or below one (td3, dqn)."""
    learning_starts: Steps = 1000
    """Steps before the first update."""
    trial_laps: Annotated[int, Range(1, 4096)] = 5
    """Laps from the grid, without noise, by which the best driver is chosen."""
    trial_variants: Annotated[int, Range(0, 1000)] = 0
    """Further one-lap races per trial, with other fuel loads, flying starts and episode.late_replies."""
    trial_every: Steps = 0
    """Steps between trials; 0 chooses by the track and the number of cars."""
    checkpoint_every: Annotated[float, Range(0.01, 1e9)] = 60.0
    """Seconds between checkpoints."""
    population: int = 8
    """Actors in a generation (cem-rl)."""
    population_spread: Annotated[float, Range(1e-6, 0.99)] = 0.01
    """Standard deviation added to the population's weights at the start (cem-rl)."""
    imagined_share: Annotated[float, Range(1e-6, 0.99)] = 0.25
    """Share of each batch that comes from the learned model (dyna)."""
    imagined_steps: Annotated[int, Range(1, 4096)] = 2
    """Length of an imagined roll-out (dyna)."""

    def __post_init__(self) -> None:
        super().__post_init__()
        even = self.population >= 2 and self.population % 2 == 0
        require(even, "loop.population", self.population, "an even number, 2 or more")

    def conflicts(self, config: "Config") -> Iterator[str]:
        if self.kind == "plain":
            return
        if config.learner.algorithm != "td3":
            yield f"{self.kind} is built on td3: set learner.algorithm to it."
        yield from {"cem-rl": _cem_rl_conflicts, "dyna": _dyna_conflicts, "polish": _polish_conflicts}[self.kind](
            config
        )


def _cem_rl_conflicts(config: "Config") -> Iterator[str]:
    if config.sim.connect:
        yield "cem-rl drives many cars at once, so it cannot go with connect."
    if config.learner.actors > 1 or config.net.norm == "batch":
        yield "cem-rl evolves one actor's weights: use one actor and no batch norm."
    if config.loop.cars % config.loop.population:
        yield "cem-rl shares the cars out evenly: make loop.cars a multiple of loop.population."


def _dyna_conflicts(config: "Config") -> Iterator[str]:
    if config.learner.n_step > 1 or config.replay.priority:
        yield "dyna models single steps, sampled evenly: set learner.n_step to 1 and replay.priority to 0."
    if config.in_torcs and {"topdown", "camera"} & set(config.interface.observation):
        yield "dyna's model predicts numbers, not pictures: observe without topdown and camera."


def _polish_conflicts(config: "Config") -> Iterator[str]:
    if not config.racing or config.learner.actors > 1 or config.net.norm == "batch":
        yield "polish takes a racing driver of td3 or ddpg, with one actor and no batch norm."
    if config.loop.cars < LEAST_POLISH_CARS * len(config.sim.track):
        yield f"polish races a variant in each car: make loop.cars at least {LEAST_POLISH_CARS} per track."
    if config.sim.cars_per_race > 1:
        yield "polish gives each variant a race of its own: set cars_per_race to 1."
    if config.collectors > 1:
        yield "polish races one generation at a time: use one collector."
