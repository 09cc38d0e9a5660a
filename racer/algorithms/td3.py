"""TD3 (Fujimoto et al. 2018). One critic, no smoothing and no delay make it DDPG (Lillicrap et al. 2016);
several actors make it an actor-critic ensemble (Huang et al. 2017). A critic may learn quantiles of the return
(Dabney et al. 2018), whose mean is then its value."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from racer.algorithms.base import Learner
from racer.config.learners import Td3Settings
from racer.networks.actor_critic import DeterministicActorCritic
from racer.networks.steps import AdamW, evaluating
from racer.replay.transitions import Transitions

NOISE_CLIP = 2.5  # standard deviations


def _chosen(values: Tensor, choose: Callable[[Tensor, int], Tensor]) -> Tensor:
    """From candidates x batch x quantiles: for each row of the batch, the candidate that is chosen by its mean."""
    return values.take_along_dim(choose(values.mean(2), 0)[None, :, None], 0)[0]


def quantile_huber_loss(values: Tensor, targets: Tensor, delta: float) -> Tensor:
    """Critics x batch. Each quantile meets every target quantile. With one, it is the squared error up to delta."""
    count = values.shape[-1]
    levels = (torch.arange(count, device=values.device)[:, None] + 0.5) / count
    values, targets = torch.broadcast_tensors(values[..., None], targets[:, None])
    asymmetry = 2 * torch.where(values > targets, 1 - levels, levels)
    return (2 * asymmetry * functional.huber_loss(values, targets, "none", delta=delta)).mean((2, 3))


class Td3(Learner):
    settings: Td3Settings
    net: DeterministicActorCritic
    target: DeterministicActorCritic

    def build(self) -> None:
        settings = self.settings
        self.require_memory(networks=max(settings.actors, settings.critics), batches=settings.actors)
        self.net = net = DeterministicActorCritic(
            self.shapes, self.network, settings.actors, settings.critics, quantiles=settings.quantiles
        )
        self.target = net.target_copy()
        decay = settings.weight_decay
        self.actor_optimiser = AdamW(net.actors.parameters(), settings.actor_rate, weight_decay=decay, fused=True)
        self.critic_optimiser = AdamW(net.critics.parameters(), settings.rate, weight_decay=decay, fused=True)
        self.train_encoder_with(self.critic_optimiser)

    def update(self, batch: Transitions, weights: Tensor | None = None) -> Tensor:
        features = self.net.inputs(batch.observation)
        errors = self.update_critics(features, batch, weights)
        if self.actor_is_due:
            self.update_actors(features.detach(), batch)
        self.finish_update()
        return errors

    def smoothing_noise(self, shape: torch.Size) -> Tensor:
        return self.settings.target_noise * self.standard_normal(shape).clamp(-NOISE_CLIP, NOISE_CLIP)

    @torch.no_grad()
    def target_values(self, batch: Transitions) -> Tensor:
        """Batch x quantiles. The lowest target critic values each target actor's smoothed action, and the best of
        those counts."""
        features = self.target.inputs(batch.next_observation)
        proposed_values = []
        for actor in self.target.actors:
            actions = self.target.actions_of(features, actor(features))
            actions = (actions + self.smoothing_noise(actions.shape)).clamp(-1, 1)
            proposed_values.append(_chosen(self.target.critics(torch.cat([features, actions], 1)), torch.argmin))
        next_values = _chosen(torch.stack(proposed_values), torch.argmax)
        return self.settings.reward_scale * batch.reward[:, None] + batch.discount[:, None] * next_values

    def update_critics(self, features: Tensor, batch: Transitions, weights: Tensor | None) -> Tensor:
        values = self.net.critics(torch.cat([features, batch.action], 1))  # critics x batch x quantiles
        targets = self.target_values(batch).reshape(batch.size, -1)  # a subclass may give plain values
        losses = quantile_huber_loss(values, targets, self.settings.huber_delta or math.inf)
        if weights is not None:
            losses = weights * losses
        loss = losses.mean(1).sum()
        self.minimise(loss, self.critic_optimiser)
        self.metrics["train/critic_loss"] = loss.detach()
        return (values[0] - targets).mean(1).detach()

    def update_actors(self, features: Tensor, batch: Transitions) -> None:
        settings = self.settings
        outputs = self.net.actors(features)  # actors x batch x actions
        actions = self.net.actions_of(features, outputs)
        with evaluating(self.net.critic):
            values = torch.stack([self.net.critic(torch.cat([features, own], 1)).mean(1) for own in actions])
        losses = -values + settings.saturation_cost * outputs.square().sum(2)
        if self.shapes.previous_steering >= 0:
            swerve = actions[..., 0] - batch.observation[:, self.shapes.previous_steering]
            losses = losses + settings.smoothness * swerve.square()
        self.minimise(losses.mean(1).sum(), self.actor_optimiser)
        self.metrics["train/actor_loss"] = -values.detach().mean()
