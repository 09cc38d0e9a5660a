"""Hindsight experience replay (Andrychowicz et al. 2017): an episode is stored again with goals it reached."""

from collections.abc import Callable

import numpy as np

from racer.config.schema import Replaying
from racer.policies.shapes import Shapes, goal_numbers
from racer.replay.transitions import Transitions, joined
from sim_bridge.arrays import Array

GoalFunction = Callable[[Array, Array, dict[str, object]], Array]  # achieved, desired, info


class HindsightAdder:
    def __init__(
        self,
        shapes: Shapes,
        cars: int,
        gamma: float,
        settings: Replaying,
        reward: GoalFunction,
        reached: GoalFunction | None,
        random: np.random.Generator,
    ) -> None:
        self._goal, self._gamma, self._settings, self._random = shapes.goal, gamma, settings, random
        self._reward, self._reached = reward, reached  # the second only where reaching a goal ends the episode
        self._episodes: list[list[Transitions]] = [[] for _ in range(cars)]

    def add(
        self, observation: Array, action: Array, reward: Array, next_observation: Array, terminated: Array, ended: Array
    ) -> Transitions:
        discount = (self._gamma * ~terminated).astype(np.float32)
        step = Transitions(
            observation.copy(), action.copy(), reward.astype(np.float32), discount, next_observation.copy()
        )
        stored = [step]
        for car, episode in enumerate(self._episodes):
            episode.append(step.rows(slice(car, car + 1)))
            if ended[car]:
                stored.append(self.relabel(joined(episode)))
                episode.clear()
        return joined(stored)

    def relabel(self, episode: Transitions) -> Transitions:
        size, length = self._goal, episode.size
        if self._settings.hindsight == "final":
            steps, sources = np.arange(length), np.full(length, length - 1)
        else:
            steps = np.repeat(np.arange(length), self._settings.hindsight_goals)
            sources = self._random.integers(steps, length)
        copy, goals = episode.rows(steps), episode.next_observation[sources, :size]
        achieved, original = copy.next_observation[:, :size], copy.next_observation[:, size : 2 * size]
        terminal = copy.discount == 0
        if self._reached:  # an end by the old goal no longer counts; a crash still does
            terminal = terminal & ~np.asarray(self._reached(achieved, original, {}), bool) | np.asarray(
                self._reached(achieved, goals, {}), bool
            )
        for rows in (copy.observation, copy.next_observation):
            rows[:, : 3 * size] = goal_numbers(rows[:, :size], goals)
        rewards = np.asarray(self._reward(achieved, goals, {}), np.float32).reshape(len(steps))
        return copy._replace(reward=rewards, discount=(self._gamma * ~terminal).astype(np.float32))
