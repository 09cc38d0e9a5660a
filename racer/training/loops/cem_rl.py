"""CEM-RL (Pourchot and Sigaud 2019): a population of actors drawn from a Gaussian that follows its best half.
Half of each generation first takes TD3 steps against the shared critic."""

from typing import Any

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector

from racer.algorithms.base import Learner
from racer.collect.messages import Explore, FinalTrials, Request, Rollout
from racer.config.schema import Config
from racer.networks.steps import soft_update
from racer.training.loops.base import Clock
from racer.training.loops.off_policy import OffPolicy
from racer.training.ranks import from_first_rank
from sim_bridge.arrays import Array

FINAL_SPREAD_SHARE = 0.1


def cem_update(mean: Array, members: Array, fitness: Array, extra_variance: float) -> tuple[Array, Array]:
    """The new mean and variance. The better half counts, by weights that fall with rank, and its
    spread is measured around the old mean, which keeps the search from closing in too soon."""
    elite = members[np.argsort(-fitness, kind="stable")[: len(members) // 2]]
    weights = np.log((len(elite) + 1) / np.arange(1, len(elite) + 1))
    weights /= weights.sum()
    return weights @ elite, weights @ (elite - mean) ** 2 + extra_variance


class CemRl(OffPolicy):
    overlaps = False

    def __init__(self, config: Config, learner: Learner, clock: Clock, random: np.random.Generator) -> None:
        super().__init__(config, learner, clock, random)
        self._mean = self._actor_weights().astype(float)
        self._variance = np.full_like(self._mean, config.loop.population_spread**2)
        self._members = self._draw()

    def _draw(self) -> Array:
        """In mirrored pairs, so that each half is centred on the mean."""
        steps = self.random.standard_normal((self.config.loop.population, len(self._mean)))
        steps[1::2] = -steps[::2]
        return from_first_rank(self._mean + np.sqrt(self._variance) * steps)

    def _actor_weights(self) -> Array:
        return parameters_to_vector(self.learner.net.actor.parameters()).numpy(force=True)

    @torch.no_grad()
    def _become(self, weights: Array) -> None:
        """In place, unlike torch's vector_to_parameters: the fused update holds the parameters' addresses."""
        parameters = list(self.learner.net.actor.parameters())
        pieces = torch.from_numpy(weights).split([parameter.numel() for parameter in parameters])
        for parameter, piece in zip(parameters, pieces, strict=True):
            parameter.copy_(piece.view_as(parameter))

    def request(self, steps: int) -> Request:
        population = []
        for member in self._members:
            self._become(member)
            population.append(self.learner.policy())
        self._become(self._mean)
        mean = self.learner.policy()
        return Explore(tuple(population), mean, self.learner.updates, steps, self.clock.progress, self.warming_up)

    def final_trials(self) -> FinalTrials:
        return FinalTrials(self.learner.policy(), self.learner.updates)

    def learn(self, rollout: Rollout) -> None:
        size, learner = len(self._members), self.learner
        rewards, usable = (column.reshape(-1, size) for column in (rollout.rewards, rollout.usable))
        driven = usable.any(0)  # a member all of whose cars were lent to trials has shown nothing
        fitness = (rewards * usable).sum(0) / np.maximum(usable.sum(0), 1)
        fitness = from_first_rank(np.where(driven, fitness, fitness.min()))
        self.figures = {"population/mean": float(fitness.mean()), "population/best": float(fitness.max())}
        self.figures |= {f"population/member_{index}": float(value) for index, value in enumerate(fitness)}
        spread = self.config.loop.population_spread * FINAL_SPREAD_SHARE**self.clock.progress
        self._mean, self._variance = cem_update(self._mean, self._members, fitness, spread**2)
        self._members = self._draw()
        updates = self.store(rollout)
        for index in range(size // 2):
            self._become(self._members[index])
            if learner.target:
                soft_update(learner.target.actor, learner.net.actor, 1.0)
            self.update(len(range(index, updates, size // 2)))
            self._members[index] = self._actor_weights()
        self._become(self._mean)

    def state(self) -> dict[str, Any]:
        return {**super().state(), "mean": self._mean, "variance": self._variance, "members": self._members}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._mean, self._variance, self._members = (np.array(state[name]) for name in ("mean", "variance", "members"))
