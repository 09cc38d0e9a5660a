"""Several equal ReLU networks in one flat tensor, with a written-out backward pass.

At these sizes autograd's bookkeeping costs as much as the matrix products. Values flow as
members x features x batch, because BLAS is several times slower on a narrow last dimension.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import torch
from torch import Tensor

from racer.config.schema import Network
from racer.policies.network import NORM_EPSILON
from sim_bridge.arrays import Array

BATCH_NORM_MOMENTUM = 0.01
_relu_backward = torch.ops.aten.threshold_backward.grad_input
Layers = list[tuple[Tensor, Tensor]]


@dataclass
class Tape:
    """What a forward pass leaves for its backward pass."""

    layers: Layers
    training: bool
    inputs: list[Tensor] = field(default_factory=list)
    normalised: list[tuple[Tensor, Tensor]] = field(default_factory=list)  # values, and 1 / their spread


def _initialise(weight: Tensor, scheme: str, generator: torch.Generator) -> None:
    if scheme == "orthogonal":
        torch.nn.init.orthogonal_(weight, 2**0.5, generator)
    elif scheme == "xavier":
        torch.nn.init.xavier_uniform_(weight, generator=generator)
    elif scheme == "he":
        torch.nn.init.kaiming_normal_(weight, nonlinearity="relu", generator=generator)
    else:
        weight.uniform_(-1, 1, generator=generator).mul_(weight.shape[1] ** -0.5)


class Mlp:
    def __init__(
        self,
        inputs: int,
        outputs: int,
        settings: Network,
        generator: torch.Generator,
        members: int = 1,
        device: str = "cpu",
    ) -> None:
        self.sizes, self.members, self.norm = (inputs, *settings.hidden, outputs), members, settings.norm
        flat = torch.zeros(sum(members * wide * (narrow + 1) for narrow, wide in pairwise(self.sizes)))
        for index, (weights, _) in enumerate(self._split(flat)):
            for weight in weights:
                if index < len(settings.hidden):
                    _initialise(weight, settings.init, generator)
                else:  # outputs start near zero, as in the DDPG paper
                    weight.uniform_(-3e-3, 3e-3, generator=generator)
        statistics = torch.zeros(2, members, sum(settings.hidden), 1)
        statistics[1] = 1
        self._adopt(flat.to(device), statistics.to(device))

    def _adopt(self, flat: Tensor, statistics: Tensor) -> None:
        self.flat, self.gradient, self.statistics = flat, torch.zeros_like(flat), statistics
        self.layers, self._gradients = self._split(flat), self._split(self.gradient)
        self._running = statistics.split(list(self.sizes[1:-1]), 2)  # batch norm's mean and variance, per layer
        self._first_member = [(weight[:1], bias[:1]) for weight, bias in self.layers]

    def _split(self, flat: Tensor) -> Layers:
        shapes = [(self.members, wide, width) for narrow, wide in pairwise(self.sizes) for width in (narrow, 1)]
        parts = [
            part.view(shape) for part, shape in zip(flat.split([a * b * c for a, b, c in shapes]), shapes, strict=True)
        ]
        return list(zip(parts[::2], parts[1::2], strict=True))

    def clone(self) -> "Mlp":
        twin = copy.copy(self)
        twin._adopt(self.flat.clone(), self.statistics.clone())
        return twin

    def follow(self, leader: "Mlp", tau: float) -> None:
        self.flat.lerp_(leader.flat, tau)
        if self.norm == "batch":
            self.statistics.lerp_(leader.statistics, tau)

    def _normalise(self, values: Tensor, layer: int, tape: Tape) -> Tensor:
        running = self._running[layer][:, : len(values)]
        if self.norm == "batch" and not tape.training:
            mean, variance = running
        else:
            over = 1 if self.norm == "layer" else 2
            mean = values.mean(over, keepdim=True)
            variance = (values - mean).square().mean(over, keepdim=True)
            if self.norm == "batch":
                running.lerp_(torch.stack([mean, variance]), BATCH_NORM_MOMENTUM)
        scale = (variance + NORM_EPSILON).rsqrt()
        tape.normalised.append(((values - mean) * scale, scale))
        return tape.normalised[-1][0].clone()

    def forward(self, inputs: Tensor, training: bool = False, first_only: bool = False) -> tuple[Tensor, Tape]:
        """Batch x inputs in; members x batch x outputs out."""
        layers = self._first_member if first_only else self.layers
        tape = Tape(layers, training)
        values = inputs.T.expand(len(layers[0][0]), -1, -1)
        for index, (weight, bias) in enumerate(layers):
            if index:
                values = (values if self.norm == "none" else self._normalise(values, index - 1, tape)).relu_()
            tape.inputs.append(values)
            values = torch.baddbmm(bias, weight, values)
        return values.mT, tape

    def __call__(self, inputs: Tensor) -> Tensor:
        return self.forward(inputs)[0]

    def backward(self, tape: Tape, slope: Tensor, learn: bool = True, inputs: slice | None = None) -> Tensor:
        """Takes the loss's slope at the outputs. Fills `gradient` if `learn`, and returns the slope at
        the chosen input columns, summed over members."""
        slope = slope.mT
        for index in reversed(range(len(self.layers))):
            weight, seen = tape.layers[index][0], tape.inputs[index]
            if learn:
                if index:
                    torch.bmm(slope, seen.mT, out=self._gradients[index][0])
                else:  # all members saw the same inputs, and one tall product is quicker than several
                    torch.mm(slope.flatten(0, 1), seen[0].T, out=self._gradients[0][0].flatten(0, 1))
                torch.sum(slope, 2, keepdim=True, out=self._gradients[index][1])
            if index == 0:
                break
            slope = weight.mT * slope if weight.shape[1] == 1 else torch.bmm(weight.mT, slope)
            _relu_backward(slope, seen, 0, grad_input=slope)
            if self.norm != "none":
                values, scale = tape.normalised[index - 1]
                if self.norm == "layer" or tape.training:
                    over = 1 if self.norm == "layer" else 2
                    slope = slope - slope.mean(over, keepdim=True) - values * (slope * values).mean(over, keepdim=True)
                slope = slope * scale
        return slope.new_empty(0) if inputs is None else torch.bmm(weight[:, :, inputs].mT, slope).sum(0).T

    def export(self, name: str, members: int | None = None) -> dict[str, Array]:
        """As NetworkPolicy holds them, with batch norm folded into the weights."""
        weights = {}
        for index, (weight, bias) in enumerate(self.layers):
            if self.norm == "batch" and index < len(self._running):
                mean, variance = self._running[index]
                scale = (variance + NORM_EPSILON).rsqrt()
                weight, bias = weight * scale, (bias - mean) * scale
            weights[f"{name}.{index}.weight"], weights[f"{name}.{index}.bias"] = weight[:members].mT, bias[:members].mT
        return {key: tensor.cpu().numpy().copy() for key, tensor in weights.items()}

    def fits(self, name: str, weights: dict[str, Array]) -> bool:
        found: Sequence[Array] = [
            array for key, array in weights.items() if key.startswith(name) and key.endswith("weight")
        ]
        return sorted(array.shape[1:] for array in found) == sorted(pairwise(self.sizes))

    def load(self, name: str, weights: dict[str, Array]) -> None:
        """From an export. Members that it lacks start as copies of those that it has."""
        for index, layer in enumerate(self.layers):
            for tensor, part in zip(layer, ("weight", "bias"), strict=True):
                saved = torch.tensor(weights[f"{name}.{index}.{part}"]).mT
                tensor.copy_(saved[torch.arange(self.members) % len(saved)])
