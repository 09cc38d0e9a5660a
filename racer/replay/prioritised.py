"""Prioritised replay (Schaul et al. 2016): proportional sampling, with importance weights."""

from typing import Any

import numpy as np

from racer.config.schema import Replaying
from racer.policies.shapes import Shapes
from racer.replay.buffer import ReplayBuffer
from racer.replay.transitions import Transitions
from sim_bridge.arrays import Array

BRANCHES = 16  # a wide tree is shallow, and numpy pays per level
LEAST_ERROR = 1e-3


class SumTree:
    def __init__(self, size: int) -> None:
        self.levels: list[Array] = []  # the leaves first
        while not self.levels or size > 1:
            size = -(-size // BRANCHES)
            self.levels.append(np.zeros((size, BRANCHES)))

    @property
    def leaves(self) -> Array:
        return self.levels[0].reshape(-1)

    def set(self, places: Array, values: Array) -> None:
        for level in self.levels:
            level.reshape(-1)[places] = values
            places = places // BRANCHES
            values = level[places].sum(1)

    def find(self, shares: Array) -> Array:
        """The leaves at these shares, from 0 to 1, of the running sum."""
        masses, places, rows = shares * self.levels[-1].sum(), np.zeros(len(shares), int), np.arange(len(shares))
        for level in reversed(self.levels):
            children = level[places]
            sums = children.cumsum(1)
            masses = np.clip(masses, 0, np.nextafter(sums[:, -1], 0))  # rounding must not reach an empty leaf
            branch = (sums <= masses[:, None]).sum(1)
            masses, places = masses - (sums - children)[rows, branch], places * BRANCHES + branch
        return places


class PrioritisedBuffer(ReplayBuffer):
    def __init__(self, shapes: Shapes, settings: Replaying, random: np.random.Generator) -> None:
        super().__init__(shapes, settings.capacity, random)
        self._settings, self.tree, self._highest = settings, SumTree(settings.capacity), 1.0
        self._sampled = np.zeros(0, int)

    def add(self, transitions: Transitions) -> Array:
        places = super().add(transitions)
        self.tree.set(places, np.full(len(places), self._highest))
        return places

    def sample(self, count: int, progress: float = 0) -> tuple[Transitions, Array | None]:
        self._sampled = self.tree.find((np.arange(count) + self._random.random(count)) / count)
        exponent = self._settings.importance + (1 - self._settings.importance) * progress
        weights = self.tree.leaves[self._sampled] ** -exponent
        return self.take(self._sampled), (weights / weights.max()).astype(np.float32)

    def learned(self, errors: Any) -> None:
        priorities = (np.nan_to_num(np.abs(np.asarray(errors, float))) + LEAST_ERROR) ** self._settings.priority
        self.tree.set(self._sampled, priorities)
        self._highest = max(self._highest, float(priorities.max()))

    def state(self) -> dict[str, Any]:
        return {**super().state(), "priorities": self.tree.leaves[: len(self)], "highest": self._highest}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.tree.set(np.arange(len(self)), state["priorities"])
        self._highest = state["highest"]
