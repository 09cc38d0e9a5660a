"""What everything that drives has in common, whether it is ours, the user's or another library's."""

from typing import Any, Protocol

import numpy as np

from racer.policies.shapes import Shapes
from sim_bridge.arrays import Array

State = Array | None  # a recurrent policy's memory, with a row per car


class Policy(Protocol):
    @property
    def shapes(self) -> Shapes: ...

    def act(
        self,
        observations: Array,
        state: State = None,
        starts: Array | None = None,
        random: np.random.Generator | None = None,
    ) -> tuple[Array, State]:
        """A row of actions on the scale -1 to 1 for each row of observations, and the state for the next call.
        `starts` marks the rows that begin an episode. With a generator, a stochastic policy samples."""

    def to_tree(self) -> dict[str, Any]:
        """Arrays and JSON values for a driver file, with a `kind` that policies/stored.py knows."""
