"""Soft actor-critic with a learned temperature (Haarnoja et al. 2018, "Algorithms and Applications")."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import Adam, AdamW

from racer.algorithms.base import Learner
from racer.config.learners import SacSettings
from racer.networks.actor_critic import SquashedGaussianActorCritic
from racer.networks.steps import evaluating
from racer.replay.transitions import Transitions
from sim_bridge.errors import RacerError


class Sac(Learner):
    settings: SacSettings
    net: SquashedGaussianActorCritic
    target: SquashedGaussianActorCritic

    def build(self) -> None:
        settings = self.settings
        if not self.shapes.low:
            raise RacerError("sac needs continuous actions, and this environment's are discrete. Use dqn or ppo.")
        self.require_memory(networks=settings.critics)
        self.net = net = SquashedGaussianActorCritic(self.shapes, self.network, critics=settings.critics)
        self.target = net.target_copy()
        self.log_temperature = nn.Parameter(torch.tensor(math.log(settings.initial_temperature)))
        self.target_entropy = settings.target_entropy_per_action * self.shapes.actions
        decay = settings.weight_decay
        self.actor_optimiser = AdamW(net.actor.parameters(), settings.actor_rate, weight_decay=decay, fused=True)
        self.critic_optimiser = AdamW(net.critics.parameters(), settings.rate, weight_decay=decay, fused=True)
        self.temperature_optimiser = Adam([self.log_temperature], settings.rate, fused=True)
        self.train_encoder_with(self.critic_optimiser)

    @property
    def temperature(self) -> Tensor:
        return self.log_temperature.detach().exp()

    def sample_actions(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Reparameterised actions, and their log probabilities."""
        gaussian = self.net.gaussian(features)
        drawn = gaussian.mean + gaussian.stddev * self.standard_normal(gaussian.mean.shape)
        log_tanh_derivative = 2 * (math.log(2) - drawn - functional.softplus(-2 * drawn))  # log(1 - tanh²), stably
        return drawn.tanh(), (gaussian.log_prob(drawn) - log_tanh_derivative).sum(1)

    def update(self, batch: Transitions, weights: Tensor | None = None) -> Tensor:
        features = self.net.inputs(batch.observation)
        errors = self.update_critics(features, batch, weights)
        if self.actor_is_due:
            self.update_actor_and_temperature(features.detach())
        self.finish_update()
        return errors

    @torch.no_grad()
    def target_values(self, batch: Transitions) -> Tensor:
        actions, log_probabilities = self.sample_actions(self.net.inputs(batch.next_observation))
        q_values = self.target.q_values(self.target.inputs(batch.next_observation), actions).amin(0)
        soft_values = q_values - self.temperature * log_probabilities
        return self.settings.reward_scale * batch.reward + batch.discount * soft_values

    def update_critics(self, features: Tensor, batch: Transitions, weights: Tensor | None) -> Tensor:
        errors = self.net.q_values(features, batch.action) - self.target_values(batch)
        losses = errors.square() if weights is None else weights * errors.square()
        loss = losses.mean(1).sum()
        self.minimise(loss, self.critic_optimiser)
        self.metrics["train/critic_loss"] = loss.detach()
        return errors[0].detach()

    def update_actor_and_temperature(self, features: Tensor) -> None:
        actions, log_probabilities = self.sample_actions(features)
        with evaluating(self.net.critics):
            q_values = self.net.q_values(features, actions).amin(0)
        loss = (self.temperature * log_probabilities - q_values).mean()
        self.minimise(loss, self.actor_optimiser)

        entropy = -log_probabilities.detach().mean()
        self.minimise(self.log_temperature * (entropy - self.target_entropy), self.temperature_optimiser)
        self.metrics["train/actor_loss"] = loss.detach()
        self.metrics["train/ent_coef"], self.metrics["train/entropy"] = self.temperature, entropy
