"""DQN (Mnih et al. 2015), with double Q-learning (van Hasselt et al. 2016) and C51 (Bellemare et al. 2017) as
settings."""

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim import AdamW

from racer.algorithms.base import Learner
from racer.config.learners import DqnSettings
from racer.networks.actor_critic import QNetwork
from racer.networks.categorical import Support
from racer.networks.steps import evaluating
from racer.replay.transitions import Transitions
from sim_bridge.errors import RacerError


class Dqn(Learner):
    settings: DqnSettings
    net: QNetwork
    target: QNetwork

    def build(self) -> None:
        settings = self.settings
        if self.shapes.low:
            raise RacerError("dqn needs discrete actions, and this environment's are continuous. Use td3 or ppo.")
        if self.network.critic:
            raise RacerError("dqn has one network, which both values and acts. Name yours in net.actor.")
        support = Support(settings.atoms, settings.support) if settings.atoms else None
        self.net = net = QNetwork(self.shapes, self.network, critics=0, support=support)
        self.target = net.target_copy()
        self.optimiser = AdamW(net.actor.parameters(), settings.rate, weight_decay=settings.weight_decay, fused=True)
        self.train_encoder_with(self.optimiser)

    def watch(self, fresh: Transitions) -> None:
        super().watch(fresh)
        if support := self.net.support:
            support.widen(self.settings.reward_scale * self.tensor(fresh.reward), self.tensor(fresh.discount))

    @torch.no_grad()
    def target_values(self, batch: Transitions) -> Tensor:
        """Batch x 1 values, or batch x atoms probabilities."""
        outputs = self.target.outputs(batch.next_observation)
        if self.settings.double:
            with evaluating(self.net):
                next_actions = self.net(batch.next_observation).argmax(1)
        else:
            next_actions = self.target.expected(outputs).argmax(1)
        following = outputs[torch.arange(batch.size), next_actions]
        rewards, discounts = self.settings.reward_scale * batch.reward[:, None], batch.discount[:, None]
        if support := self.net.support:
            return support.project(rewards + discounts * support.atoms, following.softmax(1))
        return rewards + discounts * following

    def update(self, batch: Transitions, weights: Tensor | None = None) -> Tensor:
        targets = self.target_values(batch)
        predicted = self.net.outputs(batch.observation)[torch.arange(batch.size), batch.action.argmax(1)]
        if self.net.support:
            errors = losses = functional.cross_entropy(predicted, targets, reduction="none")
        else:
            errors = (predicted - targets)[:, 0]
            losses = functional.huber_loss(predicted, targets, "none")[:, 0]
        self.minimise((losses if weights is None else weights * losses).mean(), self.optimiser)
        self.metrics["train/loss"] = losses.detach().mean()
        self.finish_update()
        return errors.detach()
