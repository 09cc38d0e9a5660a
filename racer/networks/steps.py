"""The steps that change weights: down a loss's gradient, or towards another network."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, distributed, nn
from torch.optim import Optimizer


class AdamW(torch.optim.AdamW):
    """Torch's own imports its compiler as soon as it is given parameters, which takes seconds."""

    add_param_group = inspect.unwrap(Optimizer.add_param_group)


def ranks() -> int:
    """The number of learners that torchrun has started."""
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def sum_over_ranks(tensor: Tensor) -> None:
    if ranks() > 1:
        distributed.all_reduce(tensor)


def _average_over_ranks(gradients: list[Tensor]) -> None:
    flat = torch.cat([gradient.flatten() for gradient in gradients])  # one exchange for all
    sum_over_ranks(flat)
    for gradient, total in zip(gradients, flat.split([gradient.numel() for gradient in gradients]), strict=True):
        gradient.copy_(total.view_as(gradient) / ranks())


def gradient_step(loss: Tensor, optimiser: Optimizer, clip: float = 0) -> None:
    """Only the optimiser's own parameters get gradients. These are averaged over all ranks, and clipped by group."""
    groups = [group["params"] for group in optimiser.param_groups]
    parameters = [parameter for group in groups for parameter in group if parameter.requires_grad]
    optimiser.zero_grad()
    loss.backward(inputs=parameters)
    if ranks() > 1:
        _average_over_ranks([parameter.grad for parameter in parameters if parameter.grad is not None])
    if clip:
        for group in groups:
            nn.utils.clip_grad_norm_(group, clip, foreach=True)
    optimiser.step()


@torch.no_grad()
def soft_update(follower: nn.Module, leader: nn.Module, tau: float) -> None:
    """Polyak averaging: the follower goes the share tau of the way to the leader, statistics included."""
    for parameter, leading_parameter in zip(follower.parameters(), leader.parameters(), strict=True):
        parameter.lerp_(leading_parameter, tau)
    for own, leading in zip(follower.buffers(), leader.buffers(), strict=True):
        if own is not leading:
            own.copy_(own.lerp(leading, tau) if own.is_floating_point() else leading)


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Batch norm uses its running statistics meanwhile, and dropout is off."""
    training = module.training
    module.eval()
    try:
        yield
    finally:
        module.train(training)
