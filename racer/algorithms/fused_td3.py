"""Td3 with its steps done in C, on the modules' own parameters and the optimisers' own state.

It is chosen wherever it applies, and is the one place where gradients are written by hand.
"""

import ctypes
import math
from collections.abc import Iterable
from ctypes import POINTER, Structure, c_double, c_float, c_int, c_long, c_void_p
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from racer.algorithms.saved_state import ADAM_MOMENTS
from racer.algorithms.td3 import Td3
from racer.config.learners import Td3Settings
from racer.config.schema import Network
from racer.networks.members import Members
from racer.networks.steps import ranks
from racer.policies.shapes import Shapes
from racer.replay.transitions import Transitions
from sim_bridge.arrays import Array

CHUNK = 64  # the batch is worked through in pieces of this size
MOST_LAYERS = 17


def _fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class _Network(Structure):
    _fields_ = (
        *_fields(c_int, "members layers layer_norm"),
        ("sizes", c_int * (MOST_LAYERS + 1)),
        *_fields(c_void_p, "weights target average gradient exp_avg exp_avg_sq step"),
        *_fields(c_double, "rate weight_decay"),
    )


class _Update(Structure):
    _fields_ = (
        *_fields(_Network, "actor critic solo"),
        *_fields(c_int, "batch_size previous_steering"),
        *_fields(c_float, "reward_scale huber_delta saturation_cost smoothness"),
        ("stored", c_void_p * len(Transitions._fields)),
        *_fields(c_void_p, "places noise importance errors scratch"),
        *_fields(c_float, "critic_loss actor_loss"),
    )


def load_library(instructions: str) -> ctypes.CDLL | None:
    """None where it was not built, or the processor lacks these instructions."""
    spec = find_spec(f"racer.algorithms.native.td3_{instructions}")
    if not spec:
        return None
    library = ctypes.CDLL(spec.origin)
    library.scratch_floats.restype = c_long
    for function in (library.scratch_floats, library.update_critic, library.update_actor):
        function.argtypes = [POINTER(_Update)]
    library.move_followers.argtypes = [POINTER(_Update), c_float, c_float]
    return library if library.supported() else None


@cache
def _library() -> ctypes.CDLL | None:
    return load_library("avx512") or load_library("avx2")


def can_fuse(shapes: Shapes, settings: Td3Settings, network: Network, device: str) -> bool:
    plain_inputs = not shapes.image and not network.input_clip
    plain_networks = not (network.actor or network.critic) and network.norm != "batch" and settings.actors == 1
    plain_steps = not settings.gradient_clip and ranks() == 1 and settings.batch_size % CHUNK == 0
    one_core = device == "cpu" and torch.get_num_threads() == 1
    return plain_inputs and plain_networks and plain_steps and one_core and _library() is not None


class FusedTd3(Td3):
    """C holds the addresses of the weights, so change them in place: with `copy_` or `load_state_dict`."""

    def __init__(self, shapes: Shapes, settings: Td3Settings, network: Network, seed: int, device: str = "cpu") -> None:
        super().__init__(shapes, settings, network, seed, device)
        library = _library()
        assert library
        self._native = library
        self._errors = torch.zeros(settings.batch_size)
        self._update = _Update(
            batch_size=settings.batch_size,
            previous_steering=shapes.previous_steering,
            reward_scale=settings.reward_scale,
            huber_delta=settings.huber_delta or math.inf,
            saturation_cost=settings.saturation_cost,
            smoothness=settings.smoothness,
            errors=self._errors.data_ptr(),
        )
        self._share_with_c()
        self._scratch = torch.zeros(library.scratch_floats(self._update))
        self._update.scratch = self._scratch.data_ptr()

    def _share_with_c(self) -> None:
        self._shared: list[Tensor] = []  # kept alive, whatever happens to the modules
        self._update.actor = self._describe(self.net.actors, self.target.actors, self.actor_optimiser)
        self._update.critic = self._describe(self.net.critics, self.target.critics, self.critic_optimiser)
        if self.net.inputs.solo:
            self._update.solo = self._outline(self.net.inputs.solo)
        if self.averaged_actors:
            self._update.actor.average = self._address(self.averaged_actors.parameters())

    def _address(self, tensors: Iterable[Tensor]) -> int:
        """Moves the tensors into one block of memory, in their order."""
        tensors = list(tensors)
        block = torch.cat([tensor.detach().flatten() for tensor in tensors])
        for tensor, piece in zip(tensors, block.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.data = piece.view_as(tensor)
        self._shared.append(block)
        return block.data_ptr()

    def _outline(self, members: Members, **for_learning: float) -> _Network:
        matrices = list(members[0].parameters())[::2]
        return _Network(
            members=len(members),
            layers=len(matrices),
            layer_norm=self.network.norm == "layer",
            sizes=(matrices[0].shape[1], *(len(matrix) for matrix in matrices)),
            weights=self._address(members.parameters()),
            **for_learning,
        )

    def _describe(self, members: Members, targets: Members, optimiser: Optimizer) -> _Network:
        parameters = list(members.parameters())
        gradients = [torch.zeros_like(parameter) for parameter in parameters]
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.grad = gradient
            if not optimiser.state[parameter]:  # as AdamW would on its first step
                moments = {name: torch.zeros_like(parameter) for name in ADAM_MOMENTS}
                optimiser.state[parameter] = {"step": torch.zeros(()), **moments}
        return self._outline(
            members,
            target=self._address(targets.parameters()),
            gradient=self._address(gradients),
            weight_decay=self.settings.weight_decay,
            **{
                name: self._address(optimiser.state[parameter][name] for parameter in parameters)
                for name in ("step", *ADAM_MOMENTS)
            },
        )

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._share_with_c()  # the optimisers have new tensors

    def update(self, batch: Transitions, weights: Tensor | None = None) -> Tensor:
        if batch.size != self.settings.batch_size:
            return super().update(batch, weights)
        self._update_in_c(batch, np.arange(batch.size)[None], weights)
        return self._errors.clone()

    def update_many(self, stored: Transitions, places: Array) -> None:
        self._update_in_c(stored, places, None)

    def _update_in_c(self, stored: Transitions, places: Array, weights: Tensor | None) -> None:
        """C fetches each batch itself. Python between two updates is slow, because they empty the cache."""
        update, size = self._update, self.settings.batch_size
        inputs, actions, rows = self.shapes.inputs, self.shapes.actions, stored.size
        columns = [np.ascontiguousarray(column, np.float32) for column in stored]
        places = np.ascontiguousarray(places, np.int64)
        importance = np.ones(size, np.float32) if weights is None else np.ascontiguousarray(weights, np.float32)
        noise = self.smoothing_noise(torch.Size((len(places), size, actions)))
        # C checks no bounds.
        assert [column.size for column in columns] == [rows * width for width in (inputs, actions, 1, 1, inputs)]
        assert places.shape[1] == importance.size == size and 0 <= places.min() <= places.max() < rows

        update.stored[:] = [column.ctypes.data for column in columns]
        update.places, update.noise, update.importance = places.ctypes.data, noise.data_ptr(), importance.ctypes.data
        update.critic.rate = self.critic_optimiser.param_groups[0]["lr"]
        update.actor.rate = self.actor_optimiser.param_groups[0]["lr"]
        places_bytes, noise_bytes = places[0].nbytes, noise[0].nbytes
        for _ in range(len(places)):
            self._native.update_critic(update)
            if self.actor_is_due:
                self._native.update_actor(update)
                self.metrics["train/actor_loss"] = update.actor_loss
            self.finish_update()
            update.places += places_bytes
            update.noise += noise_bytes
        self.metrics["train/critic_loss"] = update.critic_loss

    def move_followers(self, target_share: float, average_share: float) -> None:
        self._native.move_followers(self._update, target_share, average_share)
