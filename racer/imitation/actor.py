"""Behavioural cloning (Pomerleau 1989): a learner's actor is fitted to a teacher's actions."""

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim import Adam
from torch.optim.lr_scheduler import CosineAnnealingLR

from racer.networks.actor_critic import ActorCritic

BATCH_SIZE = 128
RATE = 3e-3
STEERING_WEIGHT = 4.0  # a slip of the wheel costs more than one of the pedal


def cloning_loss(outputs: Tensor, actions: Tensor, discrete: bool) -> Tensor:
    if discrete:
        return functional.cross_entropy(outputs, actions)
    errors = (outputs - actions).square().mean(0)
    return STEERING_WEIGHT * errors[0] + errors[1:].sum()


def fit_actor(net: ActorCritic, inputs: Tensor, actions: Tensor, updates: int, encoder_rate: float) -> None:
    """The actions are on the scale -1 to 1, or one-hot."""
    net.inputs.watch(inputs)
    optimiser = Adam(net.actors.parameters(), RATE, fused=True)
    if net.inputs.encoder:
        optimiser.add_param_group({"params": list(net.inputs.encoder.parameters()), "lr": encoder_rate})
    schedule = CosineAnnealingLR(optimiser, updates)
    for _ in range(updates):
        batch = torch.randint(len(inputs), (BATCH_SIZE,))
        loss = cloning_loss(net(inputs[batch]), actions[batch], discrete=not net.shapes.low)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
