"""Turns the steps of many cars into n-step transitions."""

import numpy as np

from racer.policies.shapes import Shapes
from racer.replay.transitions import Transitions
from sim_bridge.arrays import Array


class NStepAdder:
    def __init__(self, shapes: Shapes, cars: int, n: int, gamma: float) -> None:
        self._n, self._gamma, self._slot = n, gamma, 0
        # One slot per transition that is still summing rewards.
        self._observation = np.zeros((n, cars, shapes.inputs), np.float32)
        self._action = np.zeros((n, cars, shapes.actions), np.float32)
        self._reward = np.zeros((n, cars))
        self._age = np.full((n, cars), -1)  # rewards summed; -1 is an empty slot

    def add(
        self, observation: Array, action: Array, reward: Array, next_observation: Array, terminated: Array, ended: Array
    ) -> Transitions:
        """Takes one step of every car, and returns copies of the transitions that it completes."""
        return self._sum_up(observation, action, reward, next_observation, ~terminated, ended)

    def _sum_up(
        self,
        observation: Array,
        action: Array,
        reward: Array,
        next_observation: Array,
        continuation: Array,
        ended: Array,
    ) -> Transitions:
        """`continuation` is the share of the next observation's value that counts."""
        slot = self._slot = (self._slot + 1) % self._n
        self._observation[slot], self._action[slot], self._reward[slot], self._age[slot] = observation, action, 0, 0
        waiting = self._age >= 0
        self._reward += self._gamma ** np.maximum(self._age, 0) * reward
        self._age += waiting
        ready = waiting & ((self._age == self._n) | ended)
        car = np.nonzero(ready)[1]
        discount = self._gamma ** self._age[ready] * continuation[car]
        self._age[ready] = -1
        sums = self._reward[ready].astype(np.float32)
        return Transitions(
            self._observation[ready], self._action[ready], sums, discount.astype(np.float32), next_observation[car]
        )
