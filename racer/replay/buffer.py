"""The replay buffer: a ring of transitions, sampled uniformly."""

from typing import Any

import numpy as np

from racer.policies.shapes import Shapes
from racer.replay.transitions import Transitions
from racer.resources import usable_memory
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError

COPIES_WHILE_RESUMING = 2


class ReplayBuffer:
    def __init__(self, shapes: Shapes, capacity: int, random: np.random.Generator) -> None:
        kind = np.dtype(np.float16 if shapes.image else np.float32)
        row_bytes, free = 2 * shapes.inputs * kind.itemsize + 4 * (shapes.actions + 2), usable_memory()
        if COPIES_WHILE_RESUMING * row_bytes * capacity > free:
            raise RacerError(
                f"A replay buffer of {capacity:,} transitions needs "
                f"{COPIES_WHILE_RESUMING * row_bytes * capacity / 1e9:,.1f} GB when a run "
                f"is resumed, and {free / 1e9:,.1f} GB are free. Set replay.capacity to "
                f"{int(0.9 * free / COPIES_WHILE_RESUMING / row_bytes)} or less."
            )
        self.capacity, self.added, self._random = capacity, 0, random
        columns = [
            ((shapes.inputs,), kind),
            ((shapes.actions,), np.float32),
            ((), np.float32),
            ((), np.float32),
            ((shapes.inputs,), kind),
        ]
        self.stored = Transitions(*(np.zeros((capacity, *shape), dtype) for shape, dtype in columns))

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, transitions: Transitions) -> Array:
        """Returns the places written."""
        places = (self.added + np.arange(transitions.size)) % self.capacity
        for column, values in zip(self.stored, transitions, strict=True):
            column[places] = values
        self.added += transitions.size
        return places

    def take(self, places: Array) -> Transitions:
        return Transitions(*(column.take(places, 0) for column in self.stored))

    def random_places(self, shape: int | tuple[int, ...]) -> Array:
        return self._random.integers(len(self), size=shape)

    def sample(self, count: int, progress: float = 0) -> tuple[Transitions, Array | None]:
        """A batch, and its importance weights if it is not uniform."""
        return self.take(self.random_places(count)), None

    def learned(self, errors: Any) -> None:
        """Takes the TD errors of the last sample."""

    def state(self) -> dict[str, Any]:
        return {"added": self.added, **self.stored.rows(slice(len(self)))._asdict()}

    def restore(self, state: dict[str, Any]) -> None:
        self.added = state["added"]
        for name, column in self.stored._asdict().items():
            column[: len(self)] = state[name]
