"""A car is much the same on its left and its right, so each transition also teaches its mirror image."""

from typing import Any

import numpy as np

from racer.replay.n_step import NStepAdder
from racer.replay.transitions import Transitions, joined
from sim_bridge.arrays import Array
from sim_bridge.task.observations.table import MIRRORED_TERMS


class MirrorAdder:
    def __init__(self, adder: NStepAdder, observation_terms: tuple[str, ...]) -> None:
        """With stacked frames, the terms are named once for each."""
        self._adder = adder
        columns: list[int] = []
        signs: list[int] = []
        for name in observation_terms:
            first, mirror = len(columns), MIRRORED_TERMS[name]
            columns += [first + column for column in mirror.columns]
            signs += [-1 if column in mirror.negated else 1 for column in mirror.columns]
        self._columns, self._signs = np.array(columns), np.array(signs, np.float32)

    def mirrored(self, observations: Array) -> Array:
        return observations[:, self._columns] * self._signs

    def add(self, *step: Any) -> Transitions:
        real = self._adder.add(*step)
        action = real.action.copy()
        action[:, 0] *= -1  # the steering
        observation, next_observation = self.mirrored(real.observation), self.mirrored(real.next_observation)
        return joined([real, Transitions(observation, action, real.reward, real.discount, next_observation)])
