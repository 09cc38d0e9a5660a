"""A learned model of one step: the change of the observation, the reward, and whether the episode terminates."""

from typing import Any

import torch
from torch import Tensor

from racer.algorithms.base import copy_in, copy_out
from racer.config.schema import Network
from racer.networks.adam import Adam
from racer.networks.inputs import Normaliser
from racer.networks.mlp import Mlp
from racer.policies.shapes import Shapes
from racer.replay.transitions import Transitions

RATE = 1e-3
CLIP = 10.0  # standard deviations


def _outcome(batch: Transitions) -> Tensor:
    return torch.cat([batch.next_observation - batch.observation, batch.reward[:, None]], 1)


class Dynamics:
    def __init__(self, shapes: Shapes, hidden: tuple[int, ...], seed: int, device: str = "cpu") -> None:
        generator = torch.Generator().manual_seed(seed)
        self._network = Mlp(
            shapes.inputs + shapes.actions, shapes.inputs + 2, Network(hidden), generator, device=device
        )
        self._optimiser = Adam(self._network.flat, self._network.gradient, RATE)
        self._observations, self._outcomes = (
            Normaliser(shapes.inputs, CLIP, device),
            Normaliser(shapes.inputs + 1, CLIP, device),
        )
        self._discrete = not shapes.low

    def watch(self, fresh: Transitions) -> None:
        self._observations.watch(fresh.observation)
        self._outcomes.watch(_outcome(fresh))

    def _inputs(self, observations: Tensor, actions: Tensor) -> Tensor:
        if self._discrete:  # only the choice reaches the environment
            actions = (actions == actions.amax(1, keepdim=True)).float()
        return torch.cat([self._observations(observations), actions], 1)

    def update(self, batch: Transitions) -> None:
        """Squared error on the outcome, cross-entropy on the termination."""
        outputs, tape = self._network.forward(self._inputs(batch.observation, batch.action))
        errors = outputs[0, :, :-1] - self._outcomes(_outcome(batch))
        ending_error = outputs[0, :, -1].sigmoid() - (batch.discount == 0).float()
        self._network.backward(tape, torch.cat([errors, ending_error[:, None]], 1)[None] / batch.size)
        self._optimiser.step()

    def error(self, batch: Transitions) -> float:
        """Mean squared error as a share of the outcomes' variance: always predicting the mean scores about 1."""
        outputs = self._network(self._inputs(batch.observation, batch.action))[0, :, :-1]
        return float((outputs - self._outcomes(_outcome(batch))).square().mean())

    def predict(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Next observations, rewards and probabilities of termination."""
        outputs = self._network(self._inputs(observations, actions))[0]
        outcome = outputs[:, :-1].clamp(-CLIP, CLIP) / self._outcomes.scale + self._outcomes.mean
        return observations + outcome[:, :-1], outcome[:, -1], outputs[:, -1].sigmoid()

    def _live_state(self) -> dict[str, Tensor]:
        tensors = {"weights": self._network.flat, "moments": self._optimiser.moments, "steps": self._optimiser.steps}
        for name, normaliser in (("observations", self._observations), ("outcomes", self._outcomes)):
            tensors |= {
                f"{name}.sums": normaliser.sums,
                f"{name}.mean": normaliser.mean,
                f"{name}.scale": normaliser.scale,
            }
        return tensors

    def state(self) -> dict[str, Any]:
        return copy_out(self._live_state())

    def restore(self, state: dict[str, Any]) -> None:
        copy_in(self._live_state(), state)
