"""Value distributions on evenly spaced atoms (Bellemare et al. 2017)."""

import torch
from torch import Tensor, distributed, nn

from racer.networks.steps import ranks

FIRST_BOUNDS = (-1e-3, 1e-3)  # of a support that follows the rewards
LONGEST_HORIZON = 1000  # steps


class Support(nn.Module):
    atoms: Tensor

    def __init__(self, size: int, bounds: tuple[float, ...] = ()) -> None:
        """Without bounds, it widens as rewards are seen."""
        super().__init__()
        self.size, self._fixed = size, bool(bounds)
        low, high = bounds or FIRST_BOUNDS
        self.register_buffer("atoms", torch.linspace(low, high, size))

    def forward(self, logits: Tensor) -> Tensor:
        """The means of the distributions whose logits lie along the last dimension."""
        return logits.softmax(-1) @ self.atoms

    def project(self, points: Tensor, masses: Tensor) -> Tensor:
        """Shares each mass between the two atoms around its point. Points and masses are batch x k."""
        spacing = self.atoms[1] - self.atoms[0]
        position = ((points - self.atoms[0]) / spacing).nan_to_num().clamp(0, self.size - 1)
        below = position.floor().clamp(max=self.size - 2)
        upper_share = position - below
        projected = masses.new_zeros(len(masses), self.size)
        projected.scatter_add_(1, below.long(), masses * (1 - upper_share))
        projected.scatter_add_(1, below.long() + 1, masses * upper_share)
        return projected

    def widen(self, rewards: Tensor, discounts: Tensor) -> None:
        """To hold any return of rewards like these: one that repeats for ever is worth reward / (1 - discount)."""
        if self._fixed:
            return
        returns = rewards / (1 - discounts).clamp(min=1 / LONGEST_HORIZON)
        held = torch.cat([returns.flatten(), self.atoms])
        reach = torch.stack([-held.min(), held.max()])
        if ranks() > 1:
            distributed.all_reduce(reach, distributed.ReduceOp.MAX)
        self.atoms.copy_(torch.linspace(-float(reach[0]), float(reach[1]), self.size))
