"""Transitions, as arrays on their way to a buffer and as tensors on their way to a learner."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class Transitions(NamedTuple):
    observation: Any
    action: Any  # on the scale -1 to 1, as a policy gives it
    reward: Any  # discounted sum over k steps
    discount: Any  # gamma^k, or 0 where nothing follows: after a crash, but not after a time limit
    next_observation: Any

    @property
    def size(self) -> int:
        return len(self.reward)

    def rows(self, index: Any) -> "Transitions":
        return Transitions(*(column[index] for column in self))


class Trajectories(NamedTuple):
    """A roll-out of single steps, as tensors for an on-policy learner. All but the last begin with steps x cars."""

    observation: Any
    action: Any
    reward: Any
    discount: Any
    next_observation: Any
    starts: Any  # True at the first step of an episode
    ended: Any  # True at its last, whether by a crash or a time limit
    usable: Any  # False where a trial drove, with other weights
    first_state: Any  # cars x state_size: the memory of recurrent networks before the first step


def joined(parts: Sequence[Transitions]) -> Transitions:
    return Transitions(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))
