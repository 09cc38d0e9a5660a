"""Adam on one flat tensor. Under torch.distributed it first averages the gradient over all ranks."""

import torch
from torch import Tensor, distributed

FIRST_DECAY, SECOND_DECAY, EPSILON = 0.9, 0.999, 1e-8


def summed_over_ranks(tensor: Tensor) -> int:
    """Sums in place, and returns the number of ranks."""
    if not (distributed.is_available() and distributed.is_initialized()):
        return 1
    distributed.all_reduce(tensor)
    return distributed.get_world_size()


class Adam:
    """torch.optim's costs more per call than a small network's whole backward pass."""

    def __init__(self, weights: Tensor, gradient: Tensor, rate: float, clip: float = 0) -> None:
        self.weights, self.gradient, self.rate, self._clip = weights, gradient, rate, clip
        self.moments = weights.new_zeros(2, len(weights))
        self.steps = torch.zeros((), dtype=torch.int64)
        self._mean, self._square = self.moments

    def step(self, rate_share: float = 1.0) -> None:
        gradient = self.gradient
        if (ranks := summed_over_ranks(gradient)) > 1:
            gradient /= ranks
        if self._clip:
            gradient *= (self._clip / (gradient.norm() + 1e-6)).clamp_(max=1)
        steps = int(self.steps.add_(1))
        self._mean.lerp_(gradient, 1 - FIRST_DECAY)
        self._square.mul_(SECOND_DECAY).addcmul_(gradient, gradient, value=1 - SECOND_DECAY)
        correction = (1 - SECOND_DECAY**steps) ** 0.5
        size = self.rate * rate_share * correction / (1 - FIRST_DECAY**steps)
        self.weights.addcdiv_(self._mean, self._square.sqrt().add_(EPSILON * correction), value=-size)
