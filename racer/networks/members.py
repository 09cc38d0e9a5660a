"""The actors or the critics of a learner: one network or several of a kind, built in or the user's own."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from racer.config.schema import Network
from racer.networks.mlp import Mlp
from racer.policies.torch_policy import OwnNetwork, own_prefix
from sim_bridge.arrays import Array


class Members(nn.ModuleList):
    """In a policy's weights, each array has the member as its first dimension."""

    prefix = ""  # of those arrays' names
    own: OwnNetwork | None = None

    def forward(self, rows: Tensor) -> Tensor:
        """Members x rows x outputs."""
        return torch.stack([member(rows) for member in self])

    def _weights_of(self, member: nn.Module) -> dict[str, Tensor]:
        raise NotImplementedError

    def _load_into(self, member: nn.Module, weights: dict[str, Tensor]) -> None:
        raise NotImplementedError

    def policy_weights(self, count: int | None = None) -> dict[str, Array]:
        """A copy of the weights of the first `count` members, or of all."""
        members = [self._weights_of(member) for member in list(self)[:count]]
        names = members[0] if members else ()
        return {
            self.prefix + name: np.array([member[name].numpy(force=True) for member in members], order="C")
            for name in names
        }

    def load_policy_weights(self, weights: dict[str, Array]) -> None:
        """Members that the policy lacks start as copies of those that it has."""
        own = {name.removeprefix(self.prefix): array for name, array in weights.items() if name.startswith(self.prefix)}
        for index, member in enumerate(self):
            self._load_into(member, {name: torch.tensor(array[index % len(array)]) for name, array in own.items()})


class BuiltInMembers(Members):
    def __init__(self, role: str, count: int, inputs: int, outputs: int, settings: Network) -> None:
        super().__init__(Mlp(inputs, outputs, settings) for _ in range(count))
        self.prefix = f"{role}."

    def _weights_of(self, member: nn.Module) -> dict[str, Tensor]:
        assert isinstance(member, Mlp)
        return member.policy_weights()

    def _load_into(self, member: nn.Module, weights: dict[str, Tensor]) -> None:
        assert isinstance(member, Mlp)
        member.load_policy_weights(weights)


class OwnMembers(Members):
    def __init__(self, role: str, count: int, own: OwnNetwork) -> None:
        super().__init__(own.build() for _ in range(count))
        self.prefix, self.own = own_prefix(role), own

    def _weights_of(self, member: nn.Module) -> dict[str, Tensor]:
        return member.state_dict()

    def _load_into(self, member: nn.Module, weights: dict[str, Tensor]) -> None:
        member.load_state_dict(weights)


def make_members(role: str, count: int, inputs: int, outputs: int, settings: Network) -> Members:
    """The role is "actor" or "critic", which is also the setting that may name the user's own module."""
    if name := getattr(settings, role):
        return OwnMembers(role, count, OwnNetwork(name, inputs, outputs))
    if role == "critic" and settings.critic_hidden:
        settings = replace(settings, hidden=settings.critic_hidden)
    return BuiltInMembers(role, count, inputs, outputs, settings)
