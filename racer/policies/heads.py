"""The ways in which the outputs of networks become actions and values, in numpy.

Each head is the twin of a class in networks/actor_critic.py.
"""

from typing import Protocol

import numpy as np

from racer.policies.shapes import Shapes
from sim_bridge.arrays import Array

LOG_SPREAD_LIMITS = (-5.0, 2.0)  # of a squashed Gaussian


class HeadOwner(Protocol):
    """What a head needs of its policy."""

    @property
    def shapes(self) -> Shapes: ...
    @property
    def weights(self) -> dict[str, Array]: ...
    def run(self, network: str, values: Array) -> Array: ...


def _one_hot_of_largest(scores: Array) -> Array:
    choices = np.eye(scores.shape[1], dtype=np.float32)[scores.argmax(1)]
    return choices + 0 * scores.sum(1, keepdims=True)  # keeps a NaN


def _expected_values(policy: HeadOwner, outputs: Array) -> Array:
    """The outputs themselves or, where they are the logits of atoms, the distributions' means."""
    if "support" not in policy.weights:
        return outputs
    support = policy.weights["support"]
    logits = outputs.reshape(len(outputs), -1, len(support))
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds @ support / odds.sum(-1)


class PolicyHead:
    value_name = "Q"

    def actions(self, policy: HeadOwner, features: Array, outputs: Array, random: np.random.Generator | None) -> Array:
        """The outputs are the actors': members x rows x outputs."""
        raise NotImplementedError

    def value(self, policy: HeadOwner, features: Array, actions: Array) -> Array:
        return policy.run("critic", np.concatenate([features, actions], 1)).mean((0, 2))  # over critics and quantiles


def most_correction(actions: int) -> Array:
    """Racecraft may lower the second action, the pedal, but never raise it. It would win places by braking later than
    the solo network, and then leave the road."""
    return np.where(np.arange(actions) == 1, 0, np.inf).astype(np.float32)


class DeterministicHead(PolicyHead):
    def actions(self, policy: HeadOwner, features: Array, outputs: Array, random: np.random.Generator | None) -> Array:
        if policy.shapes.solo_frame:
            count = policy.shapes.actions
            correction = np.minimum(outputs, most_correction(count))
            outputs = features[:, -count:] + features[:, -count - 1, None] * correction  # solo + attention * correction
        proposals = np.tanh(outputs)
        if len(proposals) == 1:
            return proposals[0]
        chosen = np.argmax([self.value(policy, features, actions) for actions in proposals], 0)
        return proposals[chosen, np.arange(len(features))]


class SquashedGaussianHead(PolicyHead):
    def actions(self, policy: HeadOwner, features: Array, outputs: Array, random: np.random.Generator | None) -> Array:
        mean, log_spread = np.split(outputs[0], 2, axis=1)
        if random is None:
            return np.tanh(mean)
        spread = np.exp(np.clip(log_spread, *LOG_SPREAD_LIMITS))
        return np.tanh(mean + spread * random.standard_normal(mean.shape, np.float32))


class GreedyHead(PolicyHead):
    def actions(self, policy: HeadOwner, features: Array, outputs: Array, random: np.random.Generator | None) -> Array:
        return _one_hot_of_largest(_expected_values(policy, outputs[0]))

    def value(self, policy: HeadOwner, features: Array, actions: Array) -> Array:
        q_values = _expected_values(policy, policy.run("actor", features)[0])
        return q_values[np.arange(len(features)), actions.argmax(1)]


class StochasticHead(PolicyHead):
    value_name = "V"

    def actions(self, policy: HeadOwner, features: Array, outputs: Array, random: np.random.Generator | None) -> Array:
        outputs = outputs[0]
        if not policy.shapes.low:  # the largest logit after Gumbel noise is a sample of the softmax
            return _one_hot_of_largest(outputs + random.gumbel(size=outputs.shape) if random else outputs)
        if random is None:
            return outputs
        return outputs + np.exp(policy.weights["log_spread"]) * random.standard_normal(outputs.shape, np.float32)

    def value(self, policy: HeadOwner, features: Array, actions: Array) -> Array:
        return _expected_values(policy, policy.run("critic", features)[0])[:, 0]


# By the names in driver files, of which three are those of the algorithm that first had the head.
POLICY_HEADS: dict[str, PolicyHead] = {
    "td3": DeterministicHead(),
    "dqn": GreedyHead(),
    "ppo": StochasticHead(),
    "squashed_gaussian": SquashedGaussianHead(),
}
