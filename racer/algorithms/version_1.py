"""Reads checkpoints of version 1, in which each network and each of Adam's moments is one flat array."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from racer.algorithms.saved_state import load_optimiser, optimisers_of, parameters_of
from racer.networks.actor_critic import ActorCritic
from racer.networks.inputs import Normaliser
from racer.networks.members import Members
from racer.networks.mlp import Mlp
from sim_bridge.arrays import Array

Saved = dict[str, Array]


def is_version_1(state: dict[str, Any]) -> bool:
    return "optimisers" not in state


def _in_flat_order(mlps: Iterable[Any]) -> list[Tensor]:
    """Layer by layer: the weights of all members, then their biases."""
    layers = zip(*(mlp.linears for mlp in mlps), strict=True)
    return [getattr(linear, part) for layer in layers for part in ("weight", "bias") for linear in layer]


def _pieces(flat: Array, tensors: list[Tensor]) -> list[Array]:
    ends = np.cumsum([tensor.numel() for tensor in tensors])
    pieces = np.split(flat.reshape(ends[-1]), ends[:-1])
    return [piece.reshape(tensor.shape) for piece, tensor in zip(pieces, tensors, strict=True)]


@torch.no_grad()
def _fill(tensors: list[Tensor], flat: Array) -> None:
    for tensor, piece in zip(tensors, _pieces(flat, tensors), strict=True):
        tensor.copy_(torch.tensor(piece))


def _load_statistics(mlps: Iterable[Any], saved: Saved, name: str) -> None:
    """They lie as mean or variance x members x the units of all hidden layers."""
    for member, mlp in enumerate(mlps):
        if mlp.batch_norms:
            means, variances = saved[f"{name}.statistics"][:, member]
            _fill([norm.running_mean for norm in mlp.batch_norms], means)
            _fill([norm.running_var for norm in mlp.batch_norms], variances)


def _load_normaliser(normaliser: Normaliser, saved: Saved, name: str) -> None:
    for part, buffer in normaliser.named_buffers():
        _fill([buffer], saved[f"{name}.{part}"])


def _adam_states(parameters: list[Tensor], moments: Array, steps: Array) -> dict[Tensor, dict[str, Array]]:
    means, squares = (_pieces(moment, parameters) for moment in moments)
    return {
        parameter: {"step": steps, "exp_avg": mean, "exp_avg_sq": square}
        for parameter, mean, square in zip(parameters, means, squares, strict=True)
    }


def _load_optimisers(module: nn.Module, states: dict[Tensor, dict[str, Array]]) -> None:
    for optimiser in optimisers_of(module).values():
        load_optimiser(optimiser, [states[parameter] for parameter in parameters_of(optimiser)])


def _flat_parts(net: ActorCritic) -> dict[str, list[Tensor]]:
    parts = {"actor": _in_flat_order(net.actors), "critic": _in_flat_order(net.critics)}
    parts["encoder"] = list(net.inputs.parameters())
    parts |= {name: [parameter] for name, parameter in net.named_parameters(recurse=False)}
    return {name: parameters for name, parameters in parts.items() if parameters}


def _load_net(net: ActorCritic, saved: Saved, prefix: str) -> None:
    for name, parameters in _flat_parts(net).items():
        _fill(parameters, saved[prefix + name])
    _load_statistics(net.actors, saved, f"{prefix}actor")
    _load_statistics(net.critics, saved, f"{prefix}critic")


def load_learner_1(
    learner: nn.Module, net: ActorCritic, target: ActorCritic | None, averaged_actors: Members | None, saved: Saved
) -> None:
    if net.actors.own or net.critics.own:
        raise ValueError("it holds the built-in networks")
    _load_net(net, saved, "")
    if target:
        _load_net(target, saved, "target.")
    if averaged_actors:  # switched on since, by an edit of the config
        averaged_actors.load_state_dict(net.actors.state_dict())
    if net.inputs.normaliser:
        _load_normaliser(net.inputs.normaliser, saved, "inputs")
    if net.support:
        _fill([net.support.atoms], saved["support"])
    states: dict[Tensor, dict[str, Array]] = {}
    for name, parameters in _flat_parts(net).items():
        states |= _adam_states(parameters, saved[f"adam.{name}.moments"], saved[f"adam.{name}.steps"])
    _load_optimisers(learner, states)


def load_dynamics_1(model: nn.Module, mlp: Mlp, observations: Normaliser, outcomes: Normaliser, saved: Saved) -> None:
    parameters = _in_flat_order([mlp])
    _fill(parameters, saved["weights"])
    _load_normaliser(observations, saved, "observations")
    _load_normaliser(outcomes, saved, "outcomes")
    _load_optimisers(model, _adam_states(parameters, saved["moments"], saved["steps"]))
