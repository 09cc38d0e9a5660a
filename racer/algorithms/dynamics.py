"""A learned model of one step: the change of the observation, the reward, and whether the episode terminates."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import Adam

from racer.algorithms.saved_state import load_state, save_state
from racer.algorithms.version_1 import is_version_1, load_dynamics_1
from racer.config.schema import Network
from racer.networks.inputs import Normaliser
from racer.networks.mlp import Mlp
from racer.networks.steps import gradient_step
from racer.policies.shapes import Shapes
from racer.replay.transitions import Transitions

RATE = 1e-3
CLIP = 10.0  # standard deviations


def _outcome(batch: Transitions) -> Tensor:
    return torch.cat([batch.next_observation - batch.observation, batch.reward[:, None]], 1)


class Dynamics(nn.Module):
    def __init__(self, shapes: Shapes, hidden: tuple[int, ...], seed: int, device: str = "cpu") -> None:
        super().__init__()
        outcome_size = shapes.inputs + 1
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            self.mlp = Mlp(shapes.inputs + shapes.actions, outcome_size + 1, Network(hidden))
        self.observations, self.outcomes = Normaliser(shapes.inputs, CLIP), Normaliser(outcome_size, CLIP)
        self.to(device)
        self.optimiser = Adam(self.mlp.parameters(), RATE, fused=True)
        self._discrete = not shapes.low

    def forward(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """The normalised outcomes, and the logits of termination."""
        if self._discrete:  # only the choice reaches the environment
            actions = (actions == actions.amax(1, keepdim=True)).float()
        outputs = self.mlp(torch.cat([self.observations(observations), actions], 1))
        return outputs[:, :-1], outputs[:, -1]

    def watch(self, fresh: Transitions) -> None:
        self.observations.watch(fresh.observation)
        self.outcomes.watch(_outcome(fresh))

    def update(self, batch: Transitions) -> None:
        outcomes, termination = self(batch.observation, batch.action)
        outcome_loss = (outcomes - self.outcomes(_outcome(batch))).square().sum(1).mean() / 2
        termination_loss = functional.binary_cross_entropy_with_logits(termination, (batch.discount == 0).float())
        gradient_step(outcome_loss + termination_loss, self.optimiser)

    @torch.no_grad()
    def error(self, batch: Transitions) -> float:
        """Mean squared error as a share of the outcomes' variance: always predicting the mean scores about 1."""
        outcomes, _ = self(batch.observation, batch.action)
        return float(functional.mse_loss(outcomes, self.outcomes(_outcome(batch))))

    @torch.no_grad()
    def predict(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Next observations, rewards and probabilities of termination."""
        outcomes, termination = self(observations, actions)
        outcomes = outcomes.clamp(-CLIP, CLIP) / self.outcomes.scale + self.outcomes.mean
        return observations + outcomes[:, :-1], outcomes[:, -1], termination.sigmoid()

    def state(self) -> dict[str, Any]:
        return save_state(self)

    def restore(self, state: dict[str, Any]) -> None:
        if is_version_1(state):
            load_dynamics_1(self, self.mlp, self.observations, self.outcomes, state)
        else:
            load_state(self, state)
