"""The table [loop]."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from racer.config.ranges import Steps, between

LEAST_POLISH_CARS = 4  # per track


@dataclass(frozen=True)
class Looping:
    """The loop of driving, learning and trials"""

    kind: Literal["plain", "cem-rl", "dyna", "polish"] = "plain"
    """The outer loop."""
    cars: Annotated[int, between(1, 4096)] = 32
    """Cars, or copies of the environment, per collector."""
    careless_cars: Annotated[int, between(0, 9)] = 0
    """With racecraft, so many of the agent's cars in each race only get in the way, by being blind or slow."""
    round_steps: Annotated[int, between(1, 100_000)] = 8
    """Steps of every car between exchanges with the learner; for ppo the roll-out, for cem-rl the generation."""
    updates_per_step: Annotated[float, between(1e-6, 1000)] = 0.0625
    """Updates per transition collected, above or below one (off-policy)."""
    learning_starts: Steps = 1000
    """Steps before the first update."""
    trial_laps: Annotated[int, between(1, 4096)] = 5
    """Laps from the grid, without noise, by which the best driver is chosen. In practice, 30 s for each."""
    trial_variants: Annotated[int, between(0, 1000)] = 0
    """Further one-lap races per trial, with other fuel loads, flying starts and episode.late_replies."""
    trial_tracks: tuple[str, ...] = ()
    """Tracks for the trials, in place of those that the driver learns from."""
    trial_every: Steps = 0
    """Steps between trials; 0 chooses by the track and the number of cars."""
    checkpoint_every: Annotated[float, between(0.01, 1e9)] = 60.0
    """Seconds between checkpoints."""
    population: Annotated[int, Field(ge=2, le=4096, multiple_of=2)] = 8
    """Actors in a generation (cem-rl)."""
    population_spread: Annotated[float, between(1e-6, 0.99)] = 0.01
    """Standard deviation added to the population's weights at the start (cem-rl)."""
    imagined_share: Annotated[float, between(1e-6, 0.99)] = 0.25
    """Share of each batch that comes from the learned model (dyna)."""
    imagined_steps: Annotated[int, between(1, 4096)] = 2
    """Length of an imagined roll-out (dyna)."""
