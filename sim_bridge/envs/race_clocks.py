"""Decides when a race of several cars is over, and when it goes on for a car whose episode has ended."""

import numpy as np

from sim_bridge.arrays import Array


class RaceClocks:
    """Arrays have an entry per car. With `race_seconds` at 0, a race is over with the first of its episodes."""

    def __init__(self, cars: int, cars_per_race: int, race_seconds: float) -> None:
        self._size, self._race_seconds = cars_per_race, race_seconds
        self._seconds = np.full(cars, np.inf)

    def of_whole_races(self, cars: Array) -> Array:
        """All the cars that share a race with one of these."""
        return cars.reshape(-1, self._size).any(1).repeat(self._size)

    def start(self, cars: Array) -> None:
        self._seconds[cars] = 0

    def stop(self, cars: Array) -> None:
        """The races of these cars cannot go on."""
        self._seconds[self.of_whole_races(cars)] = np.inf

    def advance(self, seconds: Array) -> None:
        """A car that is being reset has driven none."""
        if self._race_seconds:
            self._seconds += seconds.reshape(-1, self._size).max(1).repeat(self._size)

    @property
    def going_on(self) -> Array:
        return self._seconds < self._race_seconds

    def rejoining(self, starting: Array) -> Array:
        """Those of these cars that do not start a new race. Only all its cars together can start one."""
        if not self._race_seconds:
            return np.zeros(len(starting), bool)
        return starting & (self.going_on | self.of_whole_races(~starting))

    def over(self, ended: Array) -> Array:
        return self.of_whole_races(ended & ~self.going_on)
