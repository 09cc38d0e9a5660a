"""n-step transitions in which a crash is a setback of a few seconds, not the end of all reward.

With the usual value of 0, a crash is a cliff some 300 m deep beside the racing line. The critic blurs it, and the
driver keeps well away. Here the car is valued as if it had to drive the last seconds again, and to hand back what
it earned in them. That is a pure delay, so a crash never pays, however slow the corner.
"""

import numpy as np

from racer.policies.shapes import Shapes
from racer.replay.n_step import NStepAdder
from racer.replay.transitions import Transitions
from sim_bridge.arrays import Array


class SetbackAdder(NStepAdder):
    def __init__(self, shapes: Shapes, cars: int, n: int, gamma: float, setback: int) -> None:
        """`setback` is in steps."""
        super().__init__(shapes, cars, n, gamma)
        self._setback, self._now = setback, 0
        self._past_observations = np.zeros((setback, cars, shapes.inputs), np.float32)
        self._past_earnings = np.zeros((setback, cars))
        self._episode_steps = np.zeros(cars, int)

    def add(
        self, observation: Array, action: Array, reward: Array, next_observation: Array, terminated: Array, ended: Array
    ) -> Transitions:
        self._now = (self._now + 1) % self._setback
        self._past_observations[self._now] = observation
        self._past_earnings[self._now] = np.maximum(reward, 0)  # costs are not refunded
        self._episode_steps += 1
        reward, next_observation, continuation = reward.copy(), next_observation.copy(), np.ones(len(reward))
        for car in np.flatnonzero(terminated):
            steps = min(self._episode_steps[car], self._setback)
            slots = (self._now + 1 - steps + np.arange(steps)) % self._setback
            earned = self._past_earnings[slots, car] @ self._gamma ** np.arange(steps)
            # A young episode cannot go back far enough, and waits for the rest of the time.
            continuation[car] = self._gamma ** (self._setback - steps)
            reward[car] -= self._gamma * continuation[car] * earned
            next_observation[car] = self._past_observations[slots[0], car]
        self._episode_steps[ended] = 0
        return self._sum_up(observation, action, reward, next_observation, continuation, ended)
