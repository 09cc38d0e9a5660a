"""Value distributions on fixed atoms (Bellemare et al. 2017)."""

import torch
from torch import Tensor, distributed

from racer.config.schema import Learning


def project(points: Tensor, masses: Tensor, support: Tensor) -> Tensor:
    """Shares each mass between the two atoms around its point. Points and masses are batch x k."""
    position = ((points - support[0]) / (support[1] - support[0])).nan_to_num().clamp(0, len(support) - 1)
    below = position.floor().clamp(max=len(support) - 2)
    upper_share = position - below
    projected = masses.new_zeros(len(masses), len(support))
    return projected.scatter_add_(1, below.long(), masses * (1 - upper_share)).scatter_add_(
        1, below.long() + 1, masses * upper_share
    )


def expectation(logits: Tensor, support: Tensor) -> Tensor:
    return logits.softmax(-1) @ support


def initial_support(settings: Learning, device: str) -> Tensor:
    low, high = settings.support or (-1e-3, 1e-3)
    return torch.linspace(low, high, settings.atoms, device=device)


def widen(support: Tensor, settings: Learning, rewards: Tensor, discounts: Tensor) -> None:
    """Unless the user has fixed it, stretches the support to hold any return of rewards like these:
    one that repeats for ever is worth reward / (1 - discount)."""
    if settings.support:
        return
    bounds = torch.cat([settings.reward_scale * rewards / (1 - discounts).clamp(min=1e-3), support])
    reach = torch.stack([-bounds.min(), bounds.max()])
    if distributed.is_available() and distributed.is_initialized():
        distributed.all_reduce(reach, distributed.ReduceOp.MAX)
    support.copy_(torch.linspace(-float(reach[0]), float(reach[1]), len(support)))
