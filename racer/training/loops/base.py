"""What an outer loop is: it requests driving from a pool, and teaches a learner with the rollouts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from racer.algorithms.base import Learner
from racer.collect.messages import Explore, FinalTrials, Request, Rollout
from racer.config.schema import Config


@dataclass
class Clock:
    steps: int = 0
    episodes: int = 0
    seconds: float = 0.0
    progress: float = 0.0  # share of the budget used; every schedule follows it


class Loop:
    overlaps = True  # whether the next requests may be driven while the learner works

    def __init__(self, config: Config, learner: Learner, clock: Clock, random: np.random.Generator) -> None:
        self.config, self.learner, self.clock, self.random = config, learner, clock, random
        self.figures: dict[str, float] = {}

    @property
    def warming_up(self) -> bool:
        return self.clock.steps < self.config.noise.warm_up and not self.config.start_from

    def request(self, steps: int) -> Request:
        policy = self.learner.policy()
        candidate = self.learner.candidate(policy)
        return Explore((policy,), candidate, self.learner.updates, steps, self.clock.progress, self.warming_up)

    def final_trials(self) -> FinalTrials:
        return FinalTrials(self.learner.candidate(self.learner.policy()), self.learner.updates)

    def learn(self, rollout: Rollout) -> None:
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        return {}

    def restore(self, state: dict[str, Any]) -> None:
        """Takes what `state` gave."""
