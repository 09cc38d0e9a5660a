"""Behavioural cloning (Pomerleau 1989): a learner's actor is fitted to a teacher's actions."""

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim import Adam
from torch.optim.lr_scheduler import CosineAnnealingLR

from racer.algorithms.dagger import imitation_loss
from racer.networks.actor_critic import ActorCritic

BATCH_SIZE = 128
RATE = 3e-3


def fit_actor(net: ActorCritic, inputs: Tensor, actions: Tensor, updates: int, encoder_rate: float) -> None:
    """The actions are on the scale -1 to 1, or one-hot."""
    net.inputs.watch(inputs)
    optimiser = Adam(net.actors.parameters(), RATE, fused=True)
    if net.inputs.encoder:
        optimiser.add_param_group({"params": list(net.inputs.encoder.parameters()), "lr": encoder_rate})
    schedule = CosineAnnealingLR(optimiser, updates)
    loss_of = imitation_loss if net.shapes.low else functional.cross_entropy
    for _ in range(updates):
        batch = torch.randint(len(inputs), (BATCH_SIZE,))
        loss = loss_of(net(inputs[batch]), actions[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
