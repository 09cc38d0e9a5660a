"""A policy whose actor or critic is the user's own torch module. It travels as that module's name and its weights."""

from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import nn

from racer.consent import import_request, require_consent
from racer.policies.heads import POLICY_HEADS
from racer.policies.network import TrainedPolicy
from racer.policies.protocol import State
from racer.policies.shapes import Shapes
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError, unexpected
from sim_bridge.plugins import resolve
from sim_bridge.settings import overlay

CONTRACT = (
    "It is called with (inputs, outputs), and must give a torch.nn.Module with parameters that maps rows x inputs to "
    "rows x outputs. A recurrent one has the attribute state_size, and maps (rows, state) to (outputs, state)."
)


def state_size(module: nn.Module) -> int:
    """Numbers that a recurrent module remembers per car; 0 for any other."""
    return int(getattr(module, "state_size", 0))


def step(module: nn.Module, rows: torch.Tensor, state: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The outputs and the next state. A module without memory has a state without columns."""
    return module(rows, state) if state_size(module) else (module(rows), state)


def own_prefix(network: str) -> str:
    """Of the weights of a user's module. Their first dimension is the member."""
    return f"own.{network}."


@dataclass(frozen=True)
class OwnNetwork:
    """How to make a user's module again."""

    name: str  # MODULE:NAME of its class or factory
    inputs: int
    outputs: int

    def build(self) -> nn.Module:
        factory = resolve(self.name, "network")
        try:
            module = factory(self.inputs, self.outputs)
            fault = self._fault(module)
        except Exception as error:  # in the user's own code
            raise RacerError(f"The network {self.name} fails: {unexpected(error)} {CONTRACT}") from error
        if fault:
            raise RacerError(f"The network {self.name} {fault}. {CONTRACT}")
        return module

    @torch.no_grad()
    def _fault(self, module: Any) -> str:
        if not isinstance(module, nn.Module):
            return f"gives an object of the type {type(module).__name__}"
        rows = 2
        state = torch.zeros(rows, state_size(module))
        outputs, next_state = step(module.eval(), torch.zeros(rows, self.inputs), state)
        module.train()
        if not isinstance(outputs, torch.Tensor):
            return f"returns an object of the type {type(outputs).__name__}"
        if outputs.shape != (rows, self.outputs):
            return f"returns the shape {tuple(outputs.shape)} where {(rows, self.outputs)} is needed"
        if next_state.shape != state.shape:
            return f"returns a state of the shape {tuple(next_state.shape)} where {tuple(state.shape)} is needed"
        return "" if any(parameter.requires_grad for parameter in module.parameters()) else "has nothing to learn"


@dataclass(frozen=True, eq=False)
class TorchPolicy(TrainedPolicy):
    """Its state is the actor's memory followed by the critic's, so that a learner can take up both."""

    own: dict[str, OwnNetwork] = field(default_factory=dict)  # by network; the others run in numpy

    def __getstate__(self) -> dict[str, Any]:
        """Without the modules, which each process makes for itself."""
        return {own.name: getattr(self, own.name) for own in fields(self)}

    def _own_weights(self, network: str) -> dict[str, Array]:
        prefix = own_prefix(network)
        return {name.removeprefix(prefix): array for name, array in self.weights.items() if name.startswith(prefix)}

    def members(self, network: str) -> int:
        if network not in self.own:
            return super().members(network)
        return max(map(len, self._own_weights(network).values()), default=0)

    def _module(self, network: str, member: int) -> nn.Module:
        with torch.random.fork_rng(devices=[]):  # its first weights must not use up the run's random numbers
            module = self.own[network].build()
        try:
            weights = self._own_weights(network)
            module.load_state_dict({name: torch.tensor(array[member]) for name, array in weights.items()})
        except RuntimeError as error:
            raise RacerError(
                f"The network {self.own[network].name} has changed since this driver was trained. Change it back, or "
                f"train again. {' '.join(str(error).split())}"
            ) from None
        return module.eval()

    @cached_property
    def _modules(self) -> dict[str, list[nn.Module]]:
        return {name: [self._module(name, member) for member in range(self.members(name))] for name in self.own}

    def _state_size(self, network: str) -> int:
        return state_size(self._modules[network][0]) if network in self.own else 0

    @torch.no_grad()
    def _step(self, network: str, rows: Array, state: Array) -> tuple[Array, Array]:
        """Members x rows x outputs, and the next state. Only a network of one member is ever recurrent."""
        if network not in self.own:
            return super().run(network, rows), state
        arguments = torch.tensor(rows, dtype=torch.float32), torch.tensor(state, dtype=torch.float32)
        outputs, states = zip(*(step(module, *arguments) for module in self._modules[network]), strict=True)
        return torch.stack(outputs).numpy(), states[0].numpy()

    def run(self, network: str, values: Array) -> Array:
        """With an empty memory."""
        return self._step(network, values, np.zeros((len(values), self._state_size(network))))[0]

    def act(
        self,
        observations: Array,
        state: State = None,
        starts: Array | None = None,
        random: np.random.Generator | None = None,
    ) -> tuple[Array, State]:
        features = self.features(observations)
        actor_size, critic_size = self._state_size("actor"), self._state_size("critic")
        if state is None:
            state = np.zeros((len(features), actor_size + critic_size), np.float32)
        elif starts is not None:
            state = np.where(starts[:, None], 0, state)
        outputs, actor_state = self._step("actor", features, state[:, :actor_size])
        critic_state = state[:, actor_size:]
        if critic_size:
            _, critic_state = self._step("critic", features, critic_state)
        actions = POLICY_HEADS[self.head].actions(self, features, outputs, random)
        return actions, np.concatenate([actor_state, critic_state], 1) if actor_size + critic_size else None

    def network_settings(self) -> dict[str, Any]:
        return super().network_settings() | {network: own.name for network, own in self.own.items()}

    def to_tree(self) -> dict[str, Any]:
        return {"kind": "torch", **asdict(self)}


def from_tree(tree: dict[str, Any]) -> TorchPolicy:
    own = {network: overlay(OwnNetwork("", 0, 0), values) for network, values in tree["own"].items()}
    require_consent("The driver", [import_request(network.name) for network in own.values()])
    return TorchPolicy(tree["head"], overlay(Shapes(0, 0), tree["shapes"]), tree["weights"], tree["layer_norm"], own)
