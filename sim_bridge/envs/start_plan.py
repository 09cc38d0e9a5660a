"""Chooses how each new episode starts."""

from collections.abc import Sequence

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.engines.protocol import COMMAND, Kind
from sim_bridge.engines.starts import Starts
from sim_bridge.envs.resets import Reset
from sim_bridge.errors import require
from sim_bridge.task.scoring.episode import Episode


class StartPlan:
    def __init__(self, starts: Starts, episode: Episode, cars_per_race: int) -> None:
        self._starts, self._episode, self._cars_per_race = starts, episode, cars_per_race

    def _command(self, car: int, reset: Reset, crashed: bool, random: np.random.Generator) -> Array:
        variation = reset.variation[car]
        if not reset.race_laps[car]:
            if crashed and random.random() < self._episode.retries:
                return self._starts.again()
            if random.random() < self._episode.random_starts:
                return self._starts.at_random(car, random)
        if variation and reset.flying[car]:
            return self._starts.flying(car, variation)
        return self._starts.lighter(variation) if variation else self._starts.on_grid()

    def _rejoin(self, commands: Array, cars: Array, others: Array, randoms: Sequence[np.random.Generator]) -> None:
        placed: dict[int, list[tuple[float, float]]] = {}  # by race
        for car in np.flatnonzero(cars).tolist():
            newcomers = placed.setdefault(car // self._cars_per_race, [])
            from_start, *_, km_h = others[car].T
            places, speeds = np.array([*zip(from_start, km_h / 3.6, strict=True), *newcomers]).T
            commands[car] = self._starts.behind_one_of(car, places, speeds, randoms[car])
            newcomers.append((commands["from_start"][car], commands["speed"][car]))

    def commands(
        self,
        reset: Reset,
        crashed: Array,
        randoms: Sequence[np.random.Generator],
        rejoining: Array,
        others: Array | None,
    ) -> Array:
        """Cars that have `crashed` may get a retry. A race starts as one, in the way of its first car, unless it goes
        on for the cars that are `rejoining`. `others` is as in Reply."""
        size, commands = self._cars_per_race, np.zeros(len(reset.cars), COMMAND)
        starting = reset.cars & ~rejoining
        if size > 1:
            races = starting.reshape(-1, size)
            whole = bool((races == races[:, :1]).all())
            require(whole, "reset_mask", reset.cars.tolist(), "the same for all the cars of a race")
        if others is not None:
            self._rejoin(commands, rejoining, others, randoms)
        if reset.start is not None:
            commands[starting] = self._starts.given(reset.start)[starting]
            return commands
        for first in np.flatnonzero(starting)[::size].tolist():
            race = slice(first, first + size)
            commands[race] = self._command(first, reset, bool(crashed[race].any()), randoms[first])
            if size > 1 and commands["kind"][first] == Kind.PLACE:
                commands["from_start"][first + 1 : race.stop] = np.nan
        return commands
