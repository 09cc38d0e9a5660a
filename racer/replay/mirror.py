"""A car is much the same on its left and its right, so each transition also teaches its mirror image."""

from typing import Any

from racer.replay.n_step import NStepAdder
from racer.replay.transitions import Transitions, joined
from sim_bridge.arrays import Array
from sim_bridge.task.driving.abilities import observation_mirror


class MirrorAdder:
    def __init__(self, adder: NStepAdder, observation_terms: tuple[str, ...]) -> None:
        """With stacked frames, the terms are named once for each."""
        self._adder = adder
        self._columns, self._signs = observation_mirror(observation_terms)

    def mirrored(self, observations: Array) -> Array:
        return observations[:, self._columns] * self._signs

    def add(self, *step: Any) -> Transitions:
        real = self._adder.add(*step)
        action = real.action.copy()
        action[:, 0] *= -1  # the steering
        observation, next_observation = self.mirrored(real.observation), self.mirrored(real.next_observation)
        return joined([real, Transitions(observation, action, real.reward, real.discount, next_observation)])
