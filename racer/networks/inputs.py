"""From stored observations to the features that actors and critics read: encoded pictures, normalised numbers,
and the outputs of a solo actor."""

import torch
from torch import Tensor, nn

from racer.config.schema import Network
from racer.networks.members import BuiltInMembers, Members
from racer.networks.steps import sum_over_ranks
from racer.policies.network import CONVOLUTIONS
from racer.policies.shapes import Shapes
from sim_bridge.errors import require

CODE_SIZE = 48
SMALLEST_PICTURE = 12
LEAST_SPREAD = 0.01
ASSUMED_ROWS = 1e5  # behind statistics that came from a driver, so that they drift slowly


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
    """A small CNN, which takes the frames of a stack as channels."""

    def __init__(self, shapes: Shapes) -> None:
        super().__init__()
        height, width, channels = self._image = shapes.image
        expectation = f"at least {SMALLEST_PICTURE} x {SMALLEST_PICTURE}, channels last"
        require(min(height, width) >= SMALLEST_PICTURE, "The picture's size", shapes.image, expectation)
        self._stack = shapes.stack
        channels *= shapes.stack
        convolutions = []
        for filters, size, stride in CONVOLUTIONS:
            convolutions.append(nn.Conv2d(channels, filters, size, stride))
            height, width, channels = (height - size) // stride + 1, (width - size) // stride + 1, filters
        self.convolutions = nn.ModuleList(convolutions)
        self.out = nn.Linear(height * width * channels, CODE_SIZE)
        for name, parameter in self.named_parameters():
            (nn.init.kaiming_uniform_ if name.endswith("weight") else nn.init.zeros_)(parameter)

    def forward(self, pictures: Tensor) -> Tensor:
        """Rows x frames x pixels in."""
        planes = pictures.reshape(-1, self._stack, *self._image).permute(0, 1, 4, 2, 3).flatten(1, 2)
        planes = planes.contiguous(memory_format=torch.channels_last)
        for convolution in self.convolutions:
            planes = convolution(planes).relu()
        return self.out(planes.flatten(1)).tanh()


class Inputs(nn.Module):
    def __init__(self, shapes: Shapes, settings: Network) -> None:
        super().__init__()
        clip, self._solo_frame = settings.input_clip, shapes.solo_frame
        self._stack, self._frame, self._pixels = shapes.stack, shapes.frame, shapes.pixels
        numbers = (shapes.frame - shapes.pixels) * shapes.stack
        self.normaliser = Normaliser(numbers, clip) if clip else None
        self.encoder = Encoder(shapes) if shapes.image else None
        self.solo: Members | None = None  # as in policies/racecraft.py
        if shapes.solo_frame:
            self.solo = BuiltInMembers("solo", 1, shapes.solo_frame, shapes.actions, settings).requires_grad_(False)
        self.size = numbers + (CODE_SIZE if self.encoder else 0) + (shapes.actions if self.solo else 0)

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
            tensors |= self.encoder.convolutions.named_parameters("encoder")
            tensors |= self.encoder.out.named_parameters("encoder.out")
        if self.normaliser:
            tensors["inputs.mean"], tensors["inputs.scale"] = self.normaliser.mean, self.normaliser.scale
            tensors["inputs.clip"] = torch.tensor([self.normaliser.clip], dtype=torch.float32)
        return tensors
