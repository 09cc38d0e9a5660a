"""A module and the optimisers among its attributes, as the arrays that a checkpoint holds."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

ADAM_MOMENTS = ("exp_avg", "exp_avg_sq")


def optimisers_of(module: nn.Module) -> dict[str, Optimizer]:
    return {name: value for name, value in vars(module).items() if isinstance(value, Optimizer)}


def parameters_of(optimiser: Optimizer) -> list[nn.Parameter]:
    return [parameter for group in optimiser.param_groups for parameter in group["params"]]


def _as_arrays(values: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value.numpy(force=True).copy() if isinstance(value, Tensor) else value for name, value in values.items()
    }


def _as_tensors(values: dict[str, Any]) -> dict[str, Any]:
    return {name: torch.tensor(value) if isinstance(value, np.ndarray) else value for name, value in values.items()}


def save_state(module: nn.Module) -> dict[str, Any]:
    """Step sizes are left out, since the config gives them."""
    optimisers = {
        name: [_as_arrays(optimiser.state.get(parameter, {})) for parameter in parameters_of(optimiser)]
        for name, optimiser in optimisers_of(module).items()
    }
    return {"tensors": _as_arrays(module.state_dict()), "optimisers": optimisers}


def load_optimiser(optimiser: Optimizer, states: list[dict[str, Any]]) -> None:
    """Takes a state for each of its parameters."""
    for parameter, state in zip(parameters_of(optimiser), states, strict=True):
        # Torch does not check this, and a fused step would write beyond the end.
        if any(state[name].shape != parameter.shape for name in ADAM_MOMENTS if name in state):
            raise ValueError("an optimiser's state does not fit its parameter")
        if np.size(state.get("step", 0)) != 1:
            raise ValueError("an optimiser's count of steps is not one number")
    by_index = {index: _as_tensors(state) for index, state in enumerate(states) if state}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": by_index})


def load_state(module: nn.Module, state: dict[str, Any]) -> None:
    module.load_state_dict(_as_tensors(state["tensors"]))
    for name, optimiser in optimisers_of(module).items():
        load_optimiser(optimiser, state["optimisers"][name])
