"""The built-in network of actors, critics and learned models."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from racer.config.schema import Network
from racer.policies.network import NORM_EPSILON

BATCH_NORM_MOMENTUM = 0.01
OUTPUT_WEIGHT_LIMIT = 3e-3  # outputs start near zero, as in the DDPG paper
NORMS: dict[str, Callable[[int], nn.Module]] = {
    "layer": partial(nn.LayerNorm, eps=NORM_EPSILON, elementwise_affine=False),
    "batch": partial(nn.BatchNorm1d, eps=NORM_EPSILON, momentum=BATCH_NORM_MOMENTUM, affine=False),
}
INITIALISERS: dict[str, Callable[[Tensor], Tensor]] = {
    "uniform": lambda weight: nn.init.uniform_(weight, -(weight.shape[1] ** -0.5), weight.shape[1] ** -0.5),
    "orthogonal": partial(nn.init.orthogonal_, gain=2**0.5),
    "xavier": nn.init.xavier_uniform_,
    "he": partial(nn.init.kaiming_normal_, nonlinearity="relu"),
}


class Mlp(nn.Module):
    def __init__(self, inputs: int, outputs: int, settings: Network) -> None:
        super().__init__()
        self.hidden = nn.Sequential()
        for narrow, wide in pairwise((inputs, *settings.hidden)):
            self.hidden.append(linear := nn.Linear(narrow, wide))
            INITIALISERS[settings.init](linear.weight)
            if settings.norm in NORMS:
                self.hidden.append(NORMS[settings.norm](wide))
            self.hidden.append(nn.ReLU(inplace=True))
        self.output = nn.Linear(settings.hidden[-1], outputs)
        nn.init.uniform_(self.output.weight, -OUTPUT_WEIGHT_LIMIT, OUTPUT_WEIGHT_LIMIT)
        self.linears = [layer for layer in (*self.hidden, self.output) if isinstance(layer, nn.Linear)]
        self.batch_norms = [layer for layer in self.hidden if isinstance(layer, nn.BatchNorm1d)]
        for linear in self.linears:
            nn.init.zeros_(linear.bias)

    def forward(self, rows: Tensor) -> Tensor:
        return self.output(self.hidden(rows))

    @torch.no_grad()
    def policy_weights(self) -> dict[str, Tensor]:
        """As a NetworkPolicy multiplies by them: inputs x outputs, with batch norm folded in."""
        weights = {}
        for index, linear in enumerate(self.linears):
            weight, bias = linear.weight.T, linear.bias[None]
            if index < len(self.batch_norms):
                mean, variance = self.batch_norms[index].running_mean, self.batch_norms[index].running_var
                assert mean is not None and variance is not None
                scale = (variance + NORM_EPSILON).rsqrt()
                weight, bias = weight * scale, (bias - mean) * scale
            weights[f"{index}.weight"], weights[f"{index}.bias"] = weight, bias
        return weights

    @torch.no_grad()
    def load_policy_weights(self, weights: dict[str, Tensor]) -> None:
        for index, linear in enumerate(self.linears):
            linear.weight.copy_(weights[f"{index}.weight"].T)
            linear.bias.copy_(weights[f"{index}.bias"][0])
