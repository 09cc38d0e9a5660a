"""Adam on one flat tensor. Under torch.distributed it first averages the gradient over all ranks."""

from typing import Any

import torch
from torch import Tensor, distributed

SETTINGS: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "amsgrad": False,
    "maximize": False,
}


def summed_over_ranks(tensor: Tensor) -> int:
    """Sums in place, and returns the number of ranks."""
    if not (distributed.is_available() and distributed.is_initialized()):
        return 1
    distributed.all_reduce(tensor)
    return distributed.get_world_size()


class Adam:
    """Calls the kernel behind torch.optim.AdamW(fused=True), whose Python wrapping costs more than the step."""

    def __init__(self, weights: Tensor, gradient: Tensor, rate: float, clip: float = 0, decay: float = 0) -> None:
        self.weights, self.gradient, self.rate, self._clip, self._decay = weights, gradient, rate, clip, decay
        self.moments = weights.new_zeros(2, len(weights))
        self.steps = weights.new_zeros(())
        self._operands: tuple[Any, ...] = (
            [weights],
            [gradient],
            [self.moments[0]],
            [self.moments[1]],
            [],
            [self.steps],
        )

    def step(self, rate_share: float = 1.0) -> None:
        gradient = self.gradient
        if (ranks := summed_over_ranks(gradient)) > 1:
            gradient /= ranks
        if self._clip:
            gradient *= (self._clip / (gradient.norm() + 1e-6)).clamp_(max=1)
        self.steps += 1
        torch._fused_adamw_(*self._operands, lr=self.rate * rate_share, weight_decay=self._decay, **SETTINGS)
