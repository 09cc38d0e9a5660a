"""Trials: noise-free tests of frozen weights, by which the best driver is chosen."""

from collections.abc import Callable
from typing import Any

import numpy as np

from racer.collect.messages import Explore, RacePopulation, Rollout, Trial
from racer.policies.flat_env import FlatEnv, play
from racer.policies.protocol import Policy
from sim_bridge.arrays import Array

TRIAL_EPISODES = 10
TRIAL_SEED = 1_000_000
USUAL_STEPS_BETWEEN = 10_000


class Evaluator:
    """Follows a sampler, and may borrow some of its cars. The sampler calls the methods in this order."""

    def offer(self, request: Explore) -> None:
        """Before a roll-out."""

    def reset_options(self, starting: Array) -> dict[str, Array]:
        """For the cars that are about to start an episode."""
        return {}

    def take_over(self, observations: Array, starts: Array, actions: Array) -> list[int]:
        """Replaces the actions of the cars that it has borrowed, and returns those cars."""
        return []

    def follow(self, ended: Array, info: dict[str, Any]) -> list[Trial]:
        """After each step: the trials that it has completed."""
        return []

    def conclude(self, request: Explore, steps: int, observations: Array) -> list[Trial]:
        """After a roll-out of this many steps, which ended with these observations."""
        return []

    def final_trials(self, policy: Policy, version: int) -> list[Trial]:
        """Tests the last weights, and completes any trials that are under way."""
        raise NotImplementedError

    def race_population(self, request: RacePopulation, random: np.random.Generator) -> Rollout:
        """Scores them all at once, in place of any other driving."""
        raise NotImplementedError

    def close(self) -> None:
        """Frees what it has made."""


class PausingEvaluator(Evaluator):
    """Halts the sampler every so many steps, for a whole trial in an environment of its own."""

    def __init__(self, make_env: Callable[[], FlatEnv], every: int) -> None:
        self._make_env, self._every = make_env, every
        self._env: FlatEnv | None = None
        self._steps_since = 0

    def trials(self, env: FlatEnv, policy: Policy, version: int) -> list[Trial]:
        raise NotImplementedError

    def conclude(self, request: Explore, steps: int, observations: Array) -> list[Trial]:
        self._steps_since += steps
        return self.final_trials(request.candidate, request.version) if self._steps_since >= self._every else []

    def final_trials(self, policy: Policy, version: int) -> list[Trial]:
        self._env = self._env or self._make_env()
        self._steps_since = 0
        return self.trials(self._env, policy, version)

    def close(self) -> None:
        if self._env:
            self._env.env.close()


class EpisodeEvaluator(PausingEvaluator):
    """The mean return of the same few episodes."""

    def __init__(self, make_env: Callable[[int], FlatEnv], every: int) -> None:
        super().__init__(lambda: make_env(TRIAL_EPISODES), every or USUAL_STEPS_BETWEEN)

    def trials(self, env: FlatEnv, policy: Policy, version: int) -> list[Trial]:
        returns, successes = play(env, policy, TRIAL_SEED)
        figures = {"eval/mean_reward": float(np.mean(returns))}
        if successes is not None:
            figures["eval/success_rate"] = float(np.mean(successes))
        score = (figures.get("eval/success_rate", 0), figures["eval/mean_reward"])
        return [Trial(policy, version, score, figures)]
