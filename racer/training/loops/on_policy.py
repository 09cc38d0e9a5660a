"""Drive a roll-out with the current policy, learn from it, and drop it."""

from dataclasses import replace

from racer.algorithms.ppo import Ppo
from racer.collect.messages import Request, Rollout
from racer.training.loops.base import Loop


class OnPolicy(Loop):
    overlaps = False

    def request(self, steps: int) -> Request:
        return replace(super().request(steps), random=False)

    def learn(self, rollout: Rollout) -> None:
        learner = self.learner
        assert isinstance(learner, Ppo) and rollout.transitions is not None
        learner.learn(
            learner.tensors(rollout.transitions), learner.tensor(rollout.ended), learner.tensor(rollout.usable)
        )
        learner.watch(rollout.transitions)  # afterwards: the old probabilities need the old normaliser
