"""Transitions, as arrays on their way to a buffer and as tensors on their way to a learner."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class Transitions(NamedTuple):
    observation: Any
    action: Any  # on the scale -1 to 1, as NetworkPolicy gives it
    reward: Any  # discounted sum over k steps
    discount: Any  # gamma^k, or 0 where nothing follows: after a crash, but not after a time limit
    next_observation: Any

    @property
    def size(self) -> int:
        return len(self.reward)

    def rows(self, index: Any) -> "Transitions":
        return Transitions(*(column[index] for column in self))


def joined(parts: Sequence[Transitions]) -> Transitions:
    return Transitions(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))
