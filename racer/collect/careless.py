"""Cars that only get in the way, so that racecraft meets drivers who are slower than itself or do not look."""

import numpy as np

from sim_bridge.arrays import Array

BLIND_SHARE = 0.5  # of their episodes, in which they drive as the solo network does
PEDAL_LIMITS = (-0.1, 1.0)  # each episode draws its own
BREAKDOWN_SHARE, BREAKDOWN_PEDAL = 0.25, -0.6  # in these episodes it brakes to a crawl


class CarelessCars:
    """The last few of the agent's cars in each race. Nothing is learned from them."""

    def __init__(self, cars: int, cars_per_race: int, count: int, random: np.random.Generator) -> None:
        self.mask = np.arange(cars) % cars_per_race >= cars_per_race - count
        self._random, self._blind, self._pedal_limits = random, np.zeros(cars, bool), np.full(cars, np.inf)

    def start(self, cars: Array) -> None:
        if count := np.count_nonzero(starting := cars & self.mask):
            self._blind[starting] = self._random.random(count) < BLIND_SHARE
            limits = self._random.uniform(*PEDAL_LIMITS, count)
            self._pedal_limits[starting] = np.where(
                self._random.random(count) < BREAKDOWN_SHARE, BREAKDOWN_PEDAL, limits
            )

    def blinded(self, observations: Array) -> Array:
        """The last number is the attention."""
        if not self._blind.any():
            return observations
        seen = observations.copy()
        seen[self._blind, -1] = 0
        return seen

    def slow_down(self, actions: Array) -> None:
        if self.mask.any():
            actions[:, 1] = np.minimum(actions[:, 1], self._pedal_limits)
