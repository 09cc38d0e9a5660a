"""PPO (Schulman et al. 2017) with generalised advantage estimation. One unclipped epoch makes it A2C.
Recurrent networks learn by backpropagation through each car's whole roll-out."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import AdamW

from racer.algorithms.base import Learner
from racer.config.learners import PpoSettings
from racer.networks.actor_critic import StochasticActorCritic
from racer.networks.categorical import Support
from racer.replay.transitions import Trajectories

VALUE_LOSS_WEIGHT = 0.5


def advantages(
    rewards: Tensor, discounts: Tensor, values: Tensor, next_values: Tensor, ended: Tensor, gae_lambda: float
) -> Tensor:
    """All are steps x cars. The sum stops at any end; only a crash, with discount 0, also drops the next value."""
    estimates = rewards + discounts * next_values - values
    carried = gae_lambda * discounts * ~ended
    for step in reversed(range(len(estimates) - 1)):
        estimates[step] += carried[step] * estimates[step + 1]
    return estimates


class Samples(NamedTuple):
    """All begin with the dimensions steps x sequences."""

    observation: Tensor
    action: Tensor
    starts: Tensor
    usable: Tensor
    first_state: Tensor  # the same at every step
    old_log_probability: Tensor
    advantage: Tensor
    value_target: Tensor


class Ppo(Learner):
    on_policy = True
    settings: PpoSettings
    net: StochasticActorCritic

    def build(self) -> None:
        settings = self.settings
        support = Support(settings.atoms, settings.support) if settings.atoms else None
        self.net = net = StochasticActorCritic(self.shapes, self.network, support=support)
        groups = [
            {"params": net.actor.parameters(), "lr": settings.actor_rate},
            {"params": net.critic.parameters(), "lr": settings.rate},
        ]
        if net.log_spread is not None:
            nn.init.constant_(net.log_spread, math.log(settings.initial_spread))
            groups.append({"params": [net.log_spread], "lr": settings.actor_rate, "weight_decay": 0})
        self.optimiser = AdamW(groups, weight_decay=settings.weight_decay, fused=True)
        self.train_encoder_with(self.optimiser)

    def learn(self, rollout: Trajectories) -> None:
        if support := self.net.support:
            support.widen(self.settings.reward_scale * rollout.reward, rollout.discount)
        if not rollout.usable.any():
            return
        samples = self.samples(rollout)
        for _ in range(self.settings.epochs):
            for batch in self.minibatches(samples):
                self.minimise(self.loss(batch), self.optimiser)
                self.finish_update()

    @torch.no_grad()
    def samples(self, rollout: Trajectories) -> Samples:
        """The roll-out, with what the networks that drove it make of it."""
        net, settings = self.net, self.settings
        actor_outputs, critic_outputs, states = net.unroll(rollout.observation, rollout.first_state, rollout.starts)
        _, next_critic_outputs, _ = net.step(rollout.next_observation.flatten(0, 1), states.flatten(0, 1))
        values = net.expected(critic_outputs)
        next_values = net.expected(next_critic_outputs).view_as(values)
        rewards = settings.reward_scale * rollout.reward
        advantage = advantages(rewards, rollout.discount, values, next_values, rollout.ended, settings.gae_lambda)
        return Samples(
            rollout.observation,
            rollout.action,
            rollout.starts,
            rollout.usable,
            first_state=rollout.first_state.expand_as(states),
            old_log_probability=net.log_probability(net.distribution(actor_outputs), rollout.action),
            advantage=advantage,
            value_target=advantage + values,
        )

    def minibatches(self, samples: Samples) -> Iterator[Samples]:
        count = math.ceil(samples.usable.numel() / self.settings.batch_size)  # the same on every rank
        if not self.net.state_size:  # without a memory, each step is a sequence of its own
            samples = Samples(*(column.flatten(0, 1)[None] for column in samples))
        sequences = samples.usable.any(0).nonzero()[:, 0]
        shuffled = sequences[torch.randperm(len(sequences), generator=self.generator)]
        for chosen in shuffled.tensor_split(min(count, len(sequences))):
            yield Samples(*(column.index_select(1, chosen) for column in samples))

    def loss(self, batch: Samples) -> Tensor:
        net, settings = self.net, self.settings
        actor_outputs, critic_outputs, _ = net.unroll(batch.observation, batch.first_state[0], batch.starts)

        def mean(values: Tensor) -> Tensor:
            """Over the steps that this policy drove."""
            return (values * batch.usable).sum() / batch.usable.sum()

        distribution = net.distribution(actor_outputs)
        log_ratio = net.log_probability(distribution, batch.action) - batch.old_log_probability
        log_ratio = log_ratio * batch.usable  # another policy's action may be unlikely enough to overflow
        ratio = log_ratio.exp()
        advantage = batch.advantage - mean(batch.advantage)
        advantage = advantage / (mean(advantage.square()).sqrt() + 1e-8)
        gain = ratio * advantage
        if settings.clip_range:
            gain = torch.minimum(gain, ratio.clamp(1 - settings.clip_range, 1 + settings.clip_range) * advantage)

        policy_loss = -mean(gain)
        value_loss = mean(self.value_losses(critic_outputs, batch.value_target))
        entropy_loss = -mean(distribution.entropy())
        saturation = mean(actor_outputs.square().sum(2))  # a mean far beyond the bounds would never explore again
        self.metrics = {
            "train/policy_gradient_loss": policy_loss.detach(),
            "train/value_loss": value_loss.detach(),
            "train/entropy_loss": entropy_loss.detach(),
            "train/approx_kl": mean((ratio - 1 - log_ratio).detach()),
        }
        return (
            policy_loss
            + VALUE_LOSS_WEIGHT * value_loss
            + settings.entropy_bonus * entropy_loss
            + settings.saturation_cost * saturation
        )

    def value_losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        if support := self.net.support:
            points = targets.reshape(-1, 1)
            wanted = support.project(points, torch.ones_like(points))
            return functional.cross_entropy(outputs.flatten(0, 1), wanted, reduction="none").view_as(targets)
        return (outputs[..., 0] - targets).square()
