"""The networks as torch modules, and the steps that change their weights. A learner's `net` is one of these four."""

from racer.networks.actor_critic import (
    DeterministicActorCritic,
    QNetwork,
    SquashedGaussianActorCritic,
    StochasticActorCritic,
)

__all__ = ["DeterministicActorCritic", "QNetwork", "SquashedGaussianActorCritic", "StochasticActorCritic"]
