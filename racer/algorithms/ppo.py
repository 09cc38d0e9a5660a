"""PPO (Schulman et al. 2017) with generalised advantage estimation. One unclipped epoch makes it A2C."""

import math

import torch
from torch import Tensor

from racer.algorithms.base import Learner
from racer.algorithms.categorical import expectation, initial_support, project, widen
from racer.config.schema import Learning, Network
from racer.networks.adam import Adam
from racer.policies.shapes import Shapes
from racer.replay.transitions import Transitions


def advantages(
    rewards: Tensor, discounts: Tensor, values: Tensor, next_values: Tensor, ended: Tensor, gae_lambda: float
) -> Tensor:
    """All are steps x cars. The sum stops at any end; only a crash, with discount 0, also drops the next value."""
    estimates = rewards + discounts * next_values - values
    carried = gae_lambda * discounts * (1 - ended)
    for step in reversed(range(len(estimates) - 1)):
        estimates[step] += carried[step] * estimates[step + 1]
    return estimates


class Ppo(Learner):
    def __init__(self, shapes: Shapes, settings: Learning, network: Network, seed: int, device: str = "cpu") -> None:
        super().__init__(shapes, settings, network, seed, device)
        self.actor = self.add_network("actor", self.inputs.size, shapes.actions, settings.actor_rate, target=False)
        self.critic = self.add_network("critic", self.inputs.size, settings.atoms or 1, settings.rate, target=False)
        self.log_spread = torch.full((shapes.actions,), math.log(settings.initial_spread), device=device)
        if shapes.low:
            self.extras["log_spread"] = self.log_spread
            self.optimisers["log_spread"] = Adam(
                self.log_spread, torch.zeros_like(self.log_spread), settings.actor_rate
            )
        if settings.atoms:
            self.extras["support"] = initial_support(settings, device)

    def _likelihood(self, outputs: Tensor, log_spread: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Log-probabilities of the actions, and the policy's entropy."""
        if self.shapes.low:
            gaussian = torch.distributions.Normal(outputs, log_spread.exp(), validate_args=False)
            return gaussian.log_prob(actions).sum(1), gaussian.entropy().sum(1)
        logs = outputs.log_softmax(1)
        return logs.gather(1, actions.argmax(1, keepdim=True))[:, 0], -(logs.exp() * logs).sum(1)

    def values(self, observations: Tensor, actions: Tensor | None = None, target: bool = False) -> Tensor:
        outputs = self.critic(self.inputs(observations))[0]
        return expectation(outputs, self.extras["support"]) if self.settings.atoms else outputs[:, 0]

    def learn(self, rollout: Transitions, ended: Tensor, usable: Tensor) -> None:
        """The roll-out is ordered by step, then car; `ended` and `usable` are steps x cars."""
        settings = self.settings
        if settings.atoms:
            widen(self.extras["support"], settings, rollout.reward, rollout.discount)
        values = self.values(rollout.observation)
        columns = (
            settings.reward_scale * rollout.reward,
            rollout.discount,
            values,
            self.values(rollout.next_observation),
        )
        rewards, discounts, now, then = (column.view(ended.shape) for column in columns)
        estimates = advantages(rewards, discounts, now, then, ended, settings.gae_lambda).flatten()
        old_logs, _ = self._likelihood(self.actor(self.inputs(rollout.observation))[0], self.log_spread, rollout.action)
        places, returns = usable.flatten().nonzero()[:, 0], estimates + values
        if not len(places):
            return
        batches = min(len(places), -(-rollout.size // settings.batch_size))  # the same on every rank
        for _ in range(settings.epochs):
            for batch in places[torch.randperm(len(places), generator=self.generator)].tensor_split(batches):
                self._improve(
                    rollout.observation[batch], rollout.action[batch], old_logs[batch], estimates[batch], returns[batch]
                )

    def _improve(
        self, observations: Tensor, actions: Tensor, old_logs: Tensor, estimates: Tensor, returns: Tensor
    ) -> None:
        settings, features = self.settings, self.inputs(observations, training=True)
        (outputs, actor_tape), (values, critic_tape) = self.actor.forward(features), self.critic.forward(features)
        # Autograd gives the slopes at the networks' outputs, and the networks take them from there.
        outputs, values, log_spread = leaves = [
            tensor.detach().requires_grad_() for tensor in (outputs, values, self.log_spread)
        ]
        logs, entropy = self._likelihood(outputs[0], log_spread, actions)
        estimates = (estimates - estimates.mean()) / (estimates.std(correction=0) + 1e-8)
        ratio = (logs - old_logs).exp()
        gain = ratio * estimates
        if settings.clip_range:
            gain = torch.minimum(gain, ratio.clamp(1 - settings.clip_range, 1 + settings.clip_range) * estimates)
        if settings.atoms:
            wanted = project(returns[:, None], torch.ones_like(returns)[:, None], self.extras["support"])
            value_loss = -(wanted * values[0].log_softmax(1)).sum(1).mean()
        else:
            value_loss = (values[0, :, 0] - returns).square().mean()
        losses = {"policy_gradient_loss": -gain.mean(), "value_loss": value_loss, "entropy_loss": -entropy.mean()}
        loss = losses["policy_gradient_loss"] + value_loss / 2 + settings.entropy_bonus * losses["entropy_loss"]
        if settings.saturation_cost:  # a mean far beyond the action's bounds would never explore again
            loss = loss + settings.saturation_cost * outputs.square().sum(2).mean()
        actor_slope, critic_slope, spread_slope = torch.autograd.grad(loss, leaves, materialize_grads=True)
        input_slope = self.actor.backward(actor_tape, actor_slope, inputs=self.inputs.learned)
        self.step("critic", input_slope + self.critic.backward(critic_tape, critic_slope, inputs=self.inputs.learned))
        self.step("actor")
        if self.shapes.low:
            self.optimisers["log_spread"].gradient.copy_(spread_slope)
            self.step("log_spread")
        losses["approx_kl"] = (ratio - 1 - (logs - old_logs)).mean()
        self.metrics = {f"train/{name}": value.detach() for name, value in losses.items()}
        self.finish_update()
