"""From stored observations to the features that actors and critics read: normalised numbers and encoded pictures."""

import torch
from torch import Tensor
from torch.nn import functional

from racer.networks.adam import summed_over_ranks
from racer.policies.network import CONVOLUTIONS
from racer.policies.shapes import Shapes
from sim_bridge.arrays import Array
from sim_bridge.errors import require

CODE_SIZE = 48
LEAST_SPREAD = 0.01


class Normaliser:
    """Running mean and spread of each column, so goals get their own."""

    def __init__(self, size: int, clip: float, device: str = "cpu") -> None:
        self.clip = clip
        self.sums = torch.zeros(3, size, dtype=torch.float64, device=device)  # count, sum, sum of squares
        self.mean, self.scale = torch.zeros(size, device=device), torch.ones(size, device=device)

    def watch(self, rows: Tensor) -> None:
        rows = rows.double()
        sums = torch.stack([torch.ones_like(rows).sum(0), rows.sum(0), rows.square().sum(0)])
        summed_over_ranks(sums)
        self.sums += sums
        count, total, squares = self.sums
        if count.numel() and count[0] > 1:
            self.mean.copy_(total / count)
            self.scale.copy_((squares / count - (total / count) ** 2).clamp(min=LEAST_SPREAD**2).rsqrt())

    def __call__(self, rows: Tensor) -> Tensor:
        return ((rows - self.mean) * self.scale).clamp_(-self.clip, self.clip)


class Encoder:
    """A small CNN in one flat tensor. Unlike the MLPs, it is large enough for autograd."""

    def __init__(self, shapes: Shapes, generator: torch.Generator, device: str) -> None:
        height, width, channels = shapes.image
        require(min(height, width) >= 12, "The picture's size", shapes.image, "at least 12 x 12, channels last")
        self._image = shapes.image
        self._shapes: dict[str, tuple[int, ...]] = {}
        channels *= shapes.stack
        for index, (filters, size, stride) in enumerate(CONVOLUTIONS):
            self._shapes[str(index)] = (filters, channels, size, size)
            height, width, channels = (height - size) // stride + 1, (width - size) // stride + 1, filters
        self._shapes["out"] = (CODE_SIZE, height * width * channels)
        parts = []
        for shape in self._shapes.values():
            weight = torch.nn.init.kaiming_uniform_(torch.empty(shape), generator=generator)
            parts += [weight.flatten(), torch.zeros(shape[0])]
        self._sizes = [len(part) for part in parts]
        self.flat = torch.cat(parts).to(device)
        self.target, self.gradient = self.flat.clone(), torch.zeros_like(self.flat)

    def named(self, flat: Tensor) -> dict[str, Tensor]:
        parts = iter(flat.split(self._sizes))
        return {
            f"encoder.{name}.{kind}": next(parts).view(shape if kind == "weight" else (-1,))
            for name, shape in self._shapes.items()
            for kind in ("weight", "bias")
        }

    def __call__(self, pictures: Tensor, flat: Tensor) -> Tensor:
        """Batch x frames x pixels in."""
        weights = self.named(flat)
        planes = (
            pictures.unflatten(2, self._image)
            .permute(0, 1, 4, 2, 3)
            .flatten(1, 2)
            .contiguous(memory_format=torch.channels_last)
        )
        for index, (_, _, stride) in enumerate(CONVOLUTIONS):
            planes = functional.conv2d(
                planes, weights[f"encoder.{index}.weight"], weights[f"encoder.{index}.bias"], stride
            ).relu()
        return functional.linear(planes.flatten(1), weights["encoder.out.weight"], weights["encoder.out.bias"]).tanh()


class Inputs:
    def __init__(self, shapes: Shapes, clip: float, generator: torch.Generator, device: str) -> None:
        self._shapes = shapes
        numbers = (shapes.frame - shapes.pixels) * shapes.stack
        self.normaliser = Normaliser(numbers, clip, device) if clip else None
        self.encoder = Encoder(shapes, generator, device) if shapes.image else None
        self.size = numbers + CODE_SIZE * bool(self.encoder)
        self.learned = slice(0, CODE_SIZE) if self.encoder else None  # the columns that `backward` wants
        self._graph: tuple[Tensor, Tensor] | None = None

    def _numbers(self, observations: Tensor) -> Tensor:
        if not self.encoder:
            return observations
        return observations.unflatten(1, (self._shapes.stack, -1))[..., self._shapes.pixels :].flatten(1)

    def watch(self, observations: Tensor) -> None:
        if self.normaliser:
            self.normaliser.watch(self._numbers(observations))

    def __call__(self, observations: Tensor, target: bool = False, training: bool = False) -> Tensor:
        numbers = self._numbers(observations)
        if self.normaliser:
            numbers = self.normaliser(numbers)
        if not self.encoder:
            return numbers
        flat = (self.encoder.target if target else self.encoder.flat).detach().requires_grad_(training)
        code = self.encoder(observations.unflatten(1, (self._shapes.stack, -1))[..., : self._shapes.pixels], flat)
        if training:
            self._graph = (code, flat)
        return torch.cat([code.detach(), numbers], 1)

    def backward(self, slope: Tensor) -> None:
        assert self.encoder and self._graph
        self.encoder.gradient.copy_(torch.autograd.grad(*self._graph, slope)[0])
        self._graph = None

    def exported(self) -> dict[str, Tensor]:
        """The live tensors, under NetworkPolicy's names."""
        tensors = self.encoder.named(self.encoder.flat) if self.encoder else {}
        if normaliser := self.normaliser:
            tensors |= {
                "inputs.mean": normaliser.mean,
                "inputs.scale": normaliser.scale,
                "inputs.clip": torch.tensor([normaliser.clip]),
            }
        return tensors

    def load(self, weights: dict[str, Array]) -> None:
        for name, tensor in self.exported().items():
            tensor.copy_(torch.tensor(weights[name]))
        if self.encoder:
            self.encoder.target.copy_(self.encoder.flat)
        if normaliser := self.normaliser:  # as if it had seen many such rows, so that it drifts slowly
            squares = normaliser.scale**-2 + normaliser.mean**2
            normaliser.sums.copy_(1e5 * torch.stack([torch.ones_like(squares), normaliser.mean, squares]))
