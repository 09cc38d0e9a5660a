"""An evolution strategy on the lap time itself, for the last tenths that a critic cannot tell apart.
Variants of a trained actor race from the grid, and its output layer moves towards the quicker half."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from racer.algorithms.base import Learner
from racer.collect.messages import FinalTrials, RacePopulation, Request, Rollout
from racer.config.schema import Config
from racer.networks.mlp import Mlp
from racer.training.loops.base import Clock, Loop
from racer.training.loops.cem_rl import cem_update
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError

FIRST_SPREAD = 0.05  # of the steering before its tanh; the pedals get twice that
FINISHING_SHARE = (0.75, 0.95)  # of the variants, at the start and the end of the run; the spread follows it


def whitening(features: Array) -> Array:
    """Maps unit noise to a change of weights that moves the output by 1 along these features, and that
    spreads over all their directions. Plain noise would change the whole lap in much the same way."""
    strengths, directions = np.linalg.eigh(features.T @ features / len(features))
    basis = directions / np.sqrt(np.maximum(strengths, 0) + 1e-3 * strengths.mean())
    return basis / np.sqrt(np.square(features @ basis).sum(1).mean())


class Polish(Loop):
    overlaps = False

    def __init__(self, config: Config, learner: Learner, clock: Clock, random: np.random.Generator) -> None:
        if not config.start_from:
            raise RacerError("polish improves a trained driver. Name one with --start-from.")
        if not isinstance(actor := learner.net.actor, Mlp):
            raise RacerError("polish evolves the output layer of the built-in actor, so net.actor cannot go with it.")
        super().__init__(config, learner, clock, random)
        self._actor, self._spread = actor, FIRST_SPREAD
        self._members = self._layer()[None]  # the first race shows what the driver sees

    def _layer(self) -> Array:
        """Actions x hidden units, with the bias last."""
        output = self._actor.output
        return torch.column_stack([output.weight, output.bias]).numpy(force=True).astype(float)

    @torch.no_grad()
    def _set_layer(self, values: Array) -> None:
        output = self._actor.output
        layer = torch.from_numpy(values).view(output.out_features, -1)
        output.weight.copy_(layer[:, :-1])
        output.bias.copy_(layer[:, -1])

    def _draw(self, observations: Array) -> Array:
        """The mean itself first, then mirrored pairs."""
        features = self.learner.net.inputs(self.learner.tensor(observations))
        hidden = self._actor.hidden(features).numpy(force=True)
        mean, size = self._layer(), self.config.loop.cars // self.config.sim.track_count - self.config.trial_variants
        noise = self.random.standard_normal((size // 2, *mean.shape))
        noise[:, 1:] *= 2
        steps = self._spread * noise @ whitening(np.column_stack([hidden, np.ones(len(hidden))])).T
        return mean + np.concatenate([0 * steps[:1], steps, -steps])[:size]

    def request(self, steps: int) -> Request:
        policy, name = self.learner.policy(), f"actor.{len(self._actor.linears) - 1}"
        layers = [
            {f"{name}.weight": member.T[None, :-1], f"{name}.bias": member.T[None, -1:]}
            for member in self._members.astype(np.float32)
        ]
        members = [replace(policy, weights=policy.weights | layer) for layer in layers]
        return RacePopulation(tuple(members), self.learner.updates)

    def final_trials(self) -> FinalTrials:
        return FinalTrials(self.learner.policy(), self.learner.updates)

    def learn(self, rollout: Rollout) -> None:
        if len(self._members) > 1:
            shares, laps = np.array(rollout.scores).T
            ranks = np.lexsort((laps, shares)).argsort()
            mean, _ = cem_update(self._layer().ravel(), self._members.reshape(len(ranks), -1), ranks, 0)
            self._set_layer(mean)
            finishing = float(np.mean(shares == 1))
            self._spread *= float(np.exp((finishing - np.interp(self.clock.progress, (0, 1), FINISHING_SHARE)) / 2))
            self.figures = {"population/finishing": finishing, "population/spread": self._spread}
            self.learner.updates += 1
        self._members = self._draw(rollout.seen)

    def state(self) -> dict[str, Any]:
        return {"spread": self._spread, "members": self._members}

    def restore(self, state: dict[str, Any]) -> None:
        self._spread, self._members = state["spread"], np.array(state["members"])
