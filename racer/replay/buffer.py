"""The replay buffer: a ring of transitions, of which the recent ones are sampled uniformly."""

from typing import Any

import numpy as np

from racer.policies.shapes import Shapes
from racer.replay.pictures import PictureColumn, RecentPictures, packed, unpack, unpack_floats
from racer.replay.transitions import Transitions
from racer.resources import usable_memory
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError

COPIES_WHILE_RESUMING = 2
LEAST_RECENT = 4000  # transitions; a learner would soon know fewer by heart
OBSERVATIONS = ("observation", "next_observation")


class ReplayBuffer:
    def __init__(self, shapes: Shapes, capacity: int, random: np.random.Generator, recent: float = 1.0) -> None:
        """`recent` is the share of all added transitions, the newest, that it samples."""
        numbers = 2 * shapes.stack * (shapes.frame - shapes.pixels) + shapes.actions + 2
        row_bytes, free = shapes.pixels + 4 * numbers, usable_memory()
        if COPIES_WHILE_RESUMING * row_bytes * capacity > free:
            raise RacerError(
                f"A replay buffer of {capacity:,} transitions needs "
                f"{COPIES_WHILE_RESUMING * row_bytes * capacity / 1e9:,.1f} GB when a run "
                f"is resumed, and {free / 1e9:,.1f} GB are free. Set replay.capacity to "
                f"{int(0.9 * free / COPIES_WHILE_RESUMING / row_bytes)} or less."
            )
        self.capacity, self.added, self._random, self._recent = capacity, 0, random, recent
        pictures, self._shapes = RecentPictures(capacity), shapes
        observation, next_observation = (
            PictureColumn(shapes, capacity, pictures)
            if shapes.image
            else np.zeros((capacity, shapes.inputs), np.float32)
            for _ in OBSERVATIONS
        )
        action = np.zeros((capacity, shapes.actions), np.float32)
        reward, discount = np.zeros((2, capacity), np.float32)
        self.stored = Transitions(observation, action, reward, discount, next_observation)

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
        return self.stored.rows(places)

    def random_places(self, shape: int | tuple[int, ...]) -> Array:
        newest = max(LEAST_RECENT, int(self._recent * self.added))
        if newest >= len(self):
            return self._random.integers(len(self), size=shape)
        ages = self._random.integers(newest, size=shape)
        return (self.added - 1 - ages) % self.capacity

    def sample(self, count: int, progress: float = 0) -> tuple[Transitions, Array | None]:
        """A batch, and its importance weights if it is not uniform."""
        return self.take(self.random_places(count)), None

    def learned(self, errors: Any) -> None:
        """Takes the TD errors of the last sample."""

    def _arrays(self) -> dict[str, Array]:
        return {name: column for name, column in self.stored._asdict().items() if isinstance(column, np.ndarray)}

    def _pictures(self) -> list[PictureColumn]:
        return [column for column in self.stored if isinstance(column, PictureColumn)]

    def state(self) -> dict[str, Any]:
        state = {"added": self.added} | {name: column[: len(self)] for name, column in self._arrays().items()}
        return state | ({"pictures": packed(self._pictures(), len(self))} if self._shapes.image else {})

    def restore(self, state: dict[str, Any]) -> None:
        self.added = state["added"]
        for name, column in self._arrays().items():
            column[: len(self)] = state[name]
        if "pictures" in state:
            unpack(state["pictures"], self._pictures(), self._shapes)
        elif self._shapes.image:
            unpack_floats([state[name] for name in OBSERVATIONS], self._pictures())
