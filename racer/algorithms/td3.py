"""TD3 (Fujimoto et al. 2018). One critic, no smoothing and no delay make it DDPG (Lillicrap et al. 2016);
several actors make it an actor-critic ensemble (Huang et al. 2017)."""

import math

import torch
from torch import Tensor

from racer.algorithms.base import Learner
from racer.config.schema import Learning, Network
from racer.policies.shapes import Shapes
from racer.replay.transitions import Transitions

NOISE_CLIP = 2.5  # standard deviations


def _pairs(features: Tensor, actions: Tensor) -> Tensor:
    """The critic's input for every actor's actions, one actor after another."""
    return torch.cat([features.expand(len(actions), -1, -1), actions], 2).flatten(0, 1)


class Td3(Learner):
    def __init__(self, shapes: Shapes, settings: Learning, network: Network, seed: int, device: str = "cpu") -> None:
        super().__init__(shapes, settings, network, seed, device)
        self.actor = self.add_network("actor", self.inputs.size, shapes.actions, settings.actor_rate, settings.actors)
        self.critic = self.add_network("critic", self.inputs.size + shapes.actions, 1, settings.rate, settings.critics)

    @property
    def actor_is_due(self) -> bool:
        return (self.updates + 1) % self.settings.actor_every == 0

    def smoothing_noise(self, shape: torch.Size) -> Tensor:
        if not self.settings.target_noise:
            return torch.zeros(shape, device=self.device)
        noise = torch.randn(shape, generator=self.generator).clamp_(-NOISE_CLIP, NOISE_CLIP)
        return noise.mul_(self.settings.target_noise).to(self.device)

    def target_values(self, batch: Transitions) -> Tensor:
        settings, features = self.settings, self.inputs(batch.next_observation, target=True)
        actions = self.targets["actor"](features).tanh()
        actions = (actions + self.smoothing_noise(actions.shape)).clamp_(-1, 1)
        cautious = self.targets["critic"](_pairs(features, actions)).amin(0)
        best_proposal = cautious.view(settings.actors, -1).amax(0)
        return settings.reward_scale * batch.reward + batch.discount * best_proposal

    def update_critic(self, features: Tensor, batch: Transitions, weights: Tensor | None) -> Tensor:
        targets = self.target_values(batch)
        values, tape = self.critic.forward(_pairs(features, batch.action[None]), training=True)
        errors = values[..., 0] - targets
        delta = self.settings.huber_delta or math.inf
        clipped = errors.clamp(-delta, delta)
        slope = clipped * (2 / batch.size) if weights is None else clipped * weights * (2 / batch.size)
        self.step("critic", self.critic.backward(tape, slope[..., None], inputs=self.inputs.learned))
        self.metrics["train/critic_loss"] = (slope * (errors - clipped / 2)).sum()
        return errors[0]

    def update_actor(self, features: Tensor, observations: Tensor) -> None:
        outputs, actor_tape = self.actor.forward(features, training=True)
        actions = outputs.tanh()
        values, critic_tape = self.critic.forward(_pairs(features, actions), first_only=True)
        uphill = torch.full_like(values, -1 / len(features))
        slope = self.critic.backward(critic_tape, uphill, learn=False, inputs=slice(self.inputs.size, None))
        slope = slope.reshape(actions.shape)
        if self.shapes.previous_steering >= 0:
            swerve = actions[..., 0] - observations[:, self.shapes.previous_steering]
            slope[..., 0] += swerve * (2 * self.settings.smoothness / len(features))
        slope = slope * (1 - actions.square()) + outputs * (2 * self.settings.saturation_cost / len(features))
        self.actor.backward(actor_tape, slope.mT.contiguous().mT)
        self.step("actor")
        self.metrics["train/actor_loss"] = -values.mean()

    def update(self, batch: Transitions, weights: Tensor | None = None) -> Tensor:
        with torch.inference_mode(not self.inputs.encoder):  # only the encoder needs autograd's bookkeeping
            features = self.inputs(batch.observation, training=True)
            errors = self.update_critic(features, batch, weights)
            if self.actor_is_due:
                self.update_actor(features, batch.observation)
            self.finish_update()
        return errors

    def values(self, observations: Tensor, actions: Tensor, target: bool = False) -> Tensor:
        critic = self.targets["critic"] if target else self.critic
        return critic(_pairs(self.inputs(observations, target), actions[None]))[0, :, 0]
