"""DQN (Mnih et al. 2015), with double Q-learning (van Hasselt et al. 2016) and C51 (Bellemare et al. 2017) as
settings."""

import torch
from torch import Tensor

from racer.algorithms.base import Learner
from racer.algorithms.categorical import expectation, initial_support, project, widen
from racer.config.schema import Learning, Network
from racer.policies.shapes import Shapes
from racer.replay.transitions import Transitions
from sim_bridge.errors import RacerError


class Dqn(Learner):
    def __init__(self, shapes: Shapes, settings: Learning, network: Network, seed: int, device: str = "cpu") -> None:
        if shapes.low:
            raise RacerError("dqn needs discrete actions, and this environment's are continuous. Use td3 or ppo.")
        super().__init__(shapes, settings, network, seed, device)
        self._per_action = (shapes.actions, settings.atoms or 1)
        self.q = self.add_network("actor", self.inputs.size, shapes.actions * self._per_action[1], settings.rate)
        if settings.atoms:
            self.extras["support"] = initial_support(settings, device)

    def watch(self, fresh: Transitions) -> None:
        super().watch(fresh)
        if self.settings.atoms:
            widen(self.extras["support"], self.settings, self.tensor(fresh.reward), self.tensor(fresh.discount))

    def _outputs(self, observations: Tensor, target: bool) -> Tensor:
        """Batch x actions x atoms, or x 1."""
        network = self.targets["actor"] if target else self.q
        return network(self.inputs(observations, target))[0].contiguous().unflatten(1, self._per_action)

    def _q_values(self, outputs: Tensor) -> Tensor:
        return expectation(outputs, self.extras["support"]) if self.settings.atoms else outputs[..., 0]

    def target_values(self, batch: Transitions) -> Tensor:
        """Batch x 1 values, or batch x atoms probabilities."""
        outputs = self._outputs(batch.next_observation, target=True)
        chooser = self._outputs(batch.next_observation, target=False) if self.settings.double else outputs
        best = outputs[torch.arange(batch.size), self._q_values(chooser).argmax(1)]
        reward, discount = self.settings.reward_scale * batch.reward[:, None], batch.discount[:, None]
        if not self.settings.atoms:
            return reward + discount * best
        return project(reward + discount * self.extras["support"], best.softmax(1), self.extras["support"])

    def update(self, batch: Transitions, weights: Tensor | None = None) -> Tensor:
        targets = self.target_values(batch)
        outputs, tape = self.q.forward(self.inputs(batch.observation, training=True), training=True)
        taken = (torch.arange(batch.size), batch.action.argmax(1))
        predicted = outputs[0].unflatten(1, self._per_action)[taken]
        if self.settings.atoms:
            slope = predicted.softmax(1) - targets
            errors = losses = -(targets * predicted.log_softmax(1)).sum(1)
        else:
            errors = (predicted - targets)[:, 0]
            slope = errors.clamp(-1, 1)[:, None]  # that of the Huber loss
            losses = slope[:, 0] * (errors - slope[:, 0] / 2)
        all_slopes = torch.zeros_like(outputs)
        all_slopes[0].unflatten(1, self._per_action)[taken] = (
            slope if weights is None else slope * weights[:, None]
        ) / batch.size
        self.step("actor", self.q.backward(tape, all_slopes, inputs=self.inputs.learned))
        self.metrics["train/loss"] = losses.mean()
        self.finish_update()
        return errors

    def values(self, observations: Tensor, actions: Tensor, target: bool = False) -> Tensor:
        return self._q_values(self._outputs(observations, target))[torch.arange(len(actions)), actions.argmax(1)]
