"""Drive a roll-out with the current policy, learn from it, and drop it."""

from dataclasses import replace

from racer.collect.messages import Harvest, Order
from racer.learners.ppo import Ppo
from racer.loops.base import Loop


class OnPolicy(Loop):
    overlaps = False

    def order(self, steps: int) -> Order:
        return replace(super().order(steps), random=False)

    def learn(self, harvest: Harvest) -> None:
        learner = self.learner
        assert isinstance(learner, Ppo) and harvest.transitions is not None
        learner.learn(
            learner.tensors(harvest.transitions), learner.tensor(harvest.ended), learner.tensor(harvest.usable)
        )
        learner.watch(harvest.transitions)  # afterwards: the old probabilities need the old normaliser
