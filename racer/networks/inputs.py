"""From stored observations to the features that actors and critics read: encoded pictures, normalised numbers,
and the outputs of a solo actor."""

import torch
from torch import Tensor, nn

from racer.config.schema import Network
from racer.networks.members import BuiltInMembers, Members
from racer.networks.steps import sum_over_ranks
from racer.policies.encoder import ArrayLibrary, encode
from racer.policies.shapes import Shapes
from sim_bridge.errors import RacerError

LEAST_SPREAD = 0.01
ASSUMED_ROWS = 1e5  # behind statistics that came from a driver, so that they drift slowly


def _convolve(planes: Tensor, weight: Tensor, bias: Tensor, stride: int) -> Tensor:
    return torch.conv2d(planes.contiguous(memory_format=torch.channels_last), weight, bias, stride)


TORCH = ArrayLibrary(_convolve, torch.relu, torch.tanh)


class Normaliser(nn.Module):
    """Running mean and spread of each column, so goals get their own."""

    sums: Tensor
    mean: Tensor
    scale: Tensor

    def __init__(self, size: int, clip: float) -> None:
        super().__init__()
        self.clip = clip
        self.register_buffer("sums", torch.zeros(3, size, dtype=torch.float64))  # count, sum, sum of squares
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    def forward(self, rows: Tensor) -> Tensor:
        return ((rows - self.mean) * self.scale).clamp(-self.clip, self.clip)

    def watch(self, rows: Tensor) -> None:
        rows = rows.double()
        sums = torch.stack([torch.ones_like(rows).sum(0), rows.sum(0), rows.square().sum(0)])
        sum_over_ranks(sums)
        self.sums += sums
        count, total, squares = self.sums
        if count.numel() and count[0] > 1:
            mean = total / count
            variance = squares / count - mean**2
            self.mean.copy_(mean)
            self.scale.copy_(variance.clamp(min=LEAST_SPREAD**2).rsqrt())

    def assume_seen(self) -> None:
        """Sets the sums as if many rows of the present mean and scale had been watched."""
        squares = self.scale**-2 + self.mean**2
        self.sums.copy_(ASSUMED_ROWS * torch.stack([torch.ones_like(squares), self.mean, squares]))


class Encoder(nn.Module):
    """The weights of policies/encoder.py's CNN."""

    def __init__(self, shapes: Shapes, settings: Network) -> None:
        super().__init__()
        self._shapes, self.strides = shapes, settings.strides
        height, width, channels = shapes.image
        channels *= shapes.stack
        self.convolutions = nn.ModuleList()
        for filters, kernel, stride in zip(settings.filters, settings.kernels, settings.strides, strict=True):
            if min(height, width) < kernel:
                raise RacerError(
                    f"The picture's size is {shapes.image}, as height, width and channels, and the encoder leaves "
                    "nothing of it. Use a larger picture with its channels last, or lower net.kernels or net.strides."
                )
            self.convolutions.append(nn.Conv2d(channels, filters, kernel, stride))
            height, width, channels = (height - kernel) // stride + 1, (width - kernel) // stride + 1, filters
        self.out = nn.Linear(height * width * channels, settings.code_size)
        for name, parameter in self.named_parameters():
            (nn.init.kaiming_uniform_ if name.endswith("weight") else nn.init.zeros_)(parameter)

    def policy_tensors(self) -> dict[str, Tensor]:
        return dict([*self.convolutions.named_parameters("encoder"), *self.out.named_parameters("encoder.out")])

    def forward(self, pictures: Tensor) -> Tensor:
        return encode(pictures, self._shapes, self.policy_tensors(), self.strides, TORCH)


class Inputs(nn.Module):
    def __init__(self, shapes: Shapes, settings: Network) -> None:
        super().__init__()
        clip, self._solo_frame = settings.input_clip, shapes.solo_frame
        self._stack, self._frame, self._pixels = shapes.stack, shapes.frame, shapes.pixels
        numbers = (shapes.frame - shapes.pixels) * shapes.stack
        self.normaliser = Normaliser(numbers, clip) if clip else None
        self.encoder = Encoder(shapes, settings) if shapes.image else None
        self.solo: Members | None = None  # as in policies/racecraft.py
        if shapes.solo_frame:
            self.solo = BuiltInMembers("solo", 1, shapes.solo_frame, shapes.actions, settings).requires_grad_(False)
        self.size = numbers + (settings.code_size if self.encoder else 0) + (shapes.actions if self.solo else 0)

    def _frames(self, observations: Tensor) -> Tensor:
        return observations.reshape(-1, self._stack, self._frame)

    def _numbers(self, observations: Tensor) -> Tensor:
        return self._frames(observations)[..., self._pixels :].flatten(1) if self._pixels else observations

    def forward(self, observations: Tensor) -> Tensor:
        numbers = self._numbers(observations)
        if self.normaliser:
            numbers = self.normaliser(numbers)
        if self.solo:
            return torch.cat([numbers, self.solo(numbers[:, : self._solo_frame])[0]], 1)
        if not self.encoder:
            return numbers
        code = self.encoder(self._frames(observations)[..., : self._pixels])
        return torch.cat([code, numbers], 1)

    def watch(self, observations: Tensor) -> None:
        if self.normaliser:
            self.normaliser.watch(self._numbers(observations))

    def policy_tensors(self) -> dict[str, Tensor]:
        """The live tensors, under a policy's names."""
        tensors: dict[str, Tensor] = {}
        if self.encoder:
            tensors |= self.encoder.policy_tensors() | {"encoder.strides": torch.tensor(self.encoder.strides)}
        if self.normaliser:
            tensors["inputs.mean"], tensors["inputs.scale"] = self.normaliser.mean, self.normaliser.scale
            tensors["inputs.clip"] = torch.tensor([self.normaliser.clip], dtype=torch.float32)
        return tensors
