"""What all learners share. A learner takes batches and returns metrics; it knows no environment, file or logger."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from racer.config.schema import Learning, Network
from racer.networks.adam import Adam
from racer.networks.inputs import Inputs
from racer.networks.mlp import Mlp
from racer.policies.network import NetworkPolicy
from racer.policies.shapes import Shapes
from racer.replay.buffer import usable_memory
from racer.replay.transitions import Transitions
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError

WEIGHT_COPIES = 14  # target, gradient, Adam's moments and average; again in a checkpoint; and in the collector
ACTIVATION_COPIES = 3


def copy_out(tensors: dict[str, Tensor]) -> dict[str, Array]:
    return {name: tensor.cpu().numpy().copy() for name, tensor in tensors.items()}


def copy_in(tensors: dict[str, Tensor], saved: dict[str, Array]) -> None:
    for name, tensor in tensors.items():
        tensor.copy_(torch.tensor(saved[name]).view(tensor.shape))


class Learner:
    def __init__(self, shapes: Shapes, settings: Learning, network: Network, seed: int, device: str = "cpu") -> None:
        self.shapes, self.settings, self.network, self.device = shapes, settings, network, device
        self.generator = torch.Generator().manual_seed(seed)  # on the CPU, so that a run can change device
        self.inputs = Inputs(shapes, network.input_clip, self.generator, device)
        self.networks: dict[str, Mlp] = {}
        self.targets: dict[str, Mlp] = {}
        self.averaged_actor: Mlp | None = None
        self.optimisers: dict[str, Adam] = {}
        self.extras: dict[str, Tensor] = {}  # other tensors that a NetworkPolicy needs
        self.metrics: dict[str, Tensor | float] = {}  # of the latest update, under Stable-Baselines3's names
        self.updates = 0
        self.rate_share = 1.0
        if encoder := self.inputs.encoder:
            self.optimisers["encoder"] = Adam(
                encoder.flat, encoder.gradient, settings.encoder_rate, settings.gradient_clip
            )

    def _check_memory(self, sizes: tuple[int, ...], members: int) -> None:
        weights = sum((narrow + 1) * wide for narrow, wide in pairwise(sizes))
        activations = self.settings.batch_size * self.settings.actors * sum(sizes)
        needed, free = 4 * members * (WEIGHT_COPIES * weights + ACTIVATION_COPIES * activations), usable_memory()
        if needed > free:
            raise RacerError(
                f"A network of this size needs about {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free. "
                "Lower net.hidden, learner.batch_size, or the number of critics or actors."
            )

    def add_network(
        self, name: str, inputs: int, outputs: int, rate: float, members: int = 1, target: bool = True
    ) -> Mlp:
        self._check_memory((inputs, *self.network.hidden, outputs), members)
        network = self.networks[name] = Mlp(inputs, outputs, self.network, self.generator, members, self.device)
        self.optimisers[name] = Adam(
            network.flat, network.gradient, rate, self.settings.gradient_clip, self.settings.weight_decay
        )
        if target:
            self.targets[name] = network.clone()
        if name == "actor" and self.settings.averaging:
            self.averaged_actor = network.clone()
        return network

    def tensor(self, array: Array) -> Tensor:
        tensor = torch.from_numpy(array.astype(np.float32, copy=False))
        return tensor if self.device == "cpu" else tensor.to(self.device)

    def tensors(self, batch: Transitions) -> Transitions:
        return Transitions(*map(self.tensor, batch))

    def watch(self, fresh: Transitions) -> None:
        """Sees each transition once, as it arrives."""
        if self.inputs.normaliser:
            self.inputs.watch(self.tensor(fresh.observation))

    def update(self, batch: Transitions, weights: Tensor | None = None) -> Tensor:
        """One gradient step. Returns each transition's TD error."""
        raise NotImplementedError

    def values(self, observations: Tensor, actions: Tensor, target: bool = False) -> Tensor:
        """Q by the online or the target network, in scaled reward."""
        raise NotImplementedError

    def step(self, name: str, input_slope: Tensor | None = None) -> None:
        """Applies a network's gradient and, given the slope at its inputs, the encoder's."""
        self.optimisers[name].step(self.rate_share)
        if self.inputs.encoder and input_slope is not None:
            self.inputs.backward(input_slope)
            self.optimisers["encoder"].step(self.rate_share)

    def finish_update(self) -> None:
        self.updates += 1
        if self.updates % self.settings.target_every == 0:
            for name, target in self.targets.items():
                target.follow(self.networks[name], self.settings.tau)
            if encoder := self.inputs.encoder:
                encoder.target.lerp_(encoder.flat, self.settings.tau)
            if self.averaged_actor:
                # The memory grows with the run, so that a young actor is not held back by its random start.
                memory = self.settings.averaging * self.updates / self.settings.target_every
                self.averaged_actor.follow(self.networks["actor"], 1 / (1 + memory))

    def policy(self) -> NetworkPolicy:
        """A copy of the current weights. One critic goes along, or all where they choose the action."""
        weights = copy_out(self.inputs.exported() | self.extras)
        for name, network in self.networks.items():
            weights |= network.export(name, None if self.settings.actors > 1 else 1)
        return NetworkPolicy(self.settings.algorithm, self.shapes, weights, self.network.norm == "layer")

    def candidate(self, policy: NetworkPolicy) -> NetworkPolicy:
        """What is tried and kept, given the current policy: the same, or with the averaged actor."""
        if not self.averaged_actor:
            return policy
        return replace(policy, weights=policy.weights | self.averaged_actor.export("actor"))

    def start_from(self, policy: NetworkPolicy) -> None:
        own = self.policy()
        alike = (policy.head, policy.shapes, policy.layer_norm, set(policy.weights)) == (
            own.head,
            own.shapes,
            own.layer_norm,
            set(own.weights),
        )
        if not (alike and all(network.fits(name, policy.weights) for name, network in self.networks.items())):
            raise RacerError(
                "The driver in start_from has another learner, observation or network. Use the preset and "
                "settings that it was trained with."
            )
        self.inputs.load(policy.weights)
        copy_in(self.extras, policy.weights)
        for name, network in self.networks.items():
            network.load(name, policy.weights)
        for name, target in self.targets.items():
            target.follow(self.networks[name], 1.0)
        if self.averaged_actor:
            self.averaged_actor.follow(self.networks["actor"], 1.0)

    def is_finite(self) -> bool:
        return all(bool(optimiser.weights.sum().isfinite()) for optimiser in self.optimisers.values()) and all(
            np.isfinite(float(metric)) for metric in self.metrics.values()
        )

    def _live_state(self) -> dict[str, Tensor]:
        tensors = dict(self.extras)
        averaged = {"actor": self.averaged_actor} if self.averaged_actor else {}
        for prefix, networks in (("", self.networks), ("target.", self.targets), ("averaged.", averaged)):
            for name, network in networks.items():
                tensors |= {f"{prefix}{name}": network.flat, f"{prefix}{name}.statistics": network.statistics}
        for name, optimiser in self.optimisers.items():
            tensors |= {f"adam.{name}.moments": optimiser.moments, f"adam.{name}.steps": optimiser.steps}
        if encoder := self.inputs.encoder:
            tensors |= {"encoder": encoder.flat, "target.encoder": encoder.target}
        if normaliser := self.inputs.normaliser:
            tensors |= {
                "inputs.sums": normaliser.sums,
                "inputs.mean": normaliser.mean,
                "inputs.scale": normaliser.scale,
            }
        return tensors

    def state(self) -> dict[str, Any]:
        return {
            "updates": self.updates,
            "generator": self.generator.get_state().numpy(),
            "tensors": copy_out(self._live_state()),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.updates = state["updates"]
        self.generator.set_state(torch.tensor(state["generator"]))
        copy_in(self._live_state(), state["tensors"])
