"""Td3 with its gradient steps done in C, on the same tensors. It is chosen wherever it applies."""

import ctypes
import math
from ctypes import POINTER, Structure, byref, c_double, c_float, c_int, c_long, c_void_p
from functools import cache
from importlib.util import find_spec

import torch
from torch import Tensor, distributed

from racer.algorithms.td3 import Td3
from racer.config.schema import Learning, Network
from racer.policies.shapes import Shapes
from racer.replay.transitions import Transitions

CHUNK = 64  # the batch is worked through in pieces of this size
MOST_LAYERS = 17


def _fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class _Network(Structure):
    _fields_ = (
        *_fields(c_int, "members layers layer_norm"),
        ("sizes", c_int * (MOST_LAYERS + 1)),
        *_fields(c_void_p, "weights target gradient moments steps"),
        *_fields(c_double, "rate weight_decay"),
    )


class _Update(Structure):
    _fields_ = (
        *_fields(_Network, "actor critic"),
        *_fields(c_int, "batch_size previous_steering"),
        *_fields(c_float, "reward_scale huber_delta saturation_cost smoothness"),
        *_fields(c_void_p, "observation action reward discount next_observation noise importance"),
        *_fields(c_void_p, "targets errors scratch"),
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
    return library if library.supported() else None


@cache
def _library() -> ctypes.CDLL | None:
    return load_library("avx512") or load_library("avx2")


def can_fuse(shapes: Shapes, settings: Learning, network: Network, device: str) -> bool:
    plain_networks = not shapes.image and not network.input_clip and network.norm != "batch" and settings.actors == 1
    plain_steps = not settings.gradient_clip and not (distributed.is_available() and distributed.is_initialized())
    one_core = device == "cpu" and torch.get_num_threads() == 1
    return plain_networks and plain_steps and one_core and settings.batch_size % CHUNK == 0 and _library() is not None


def make_td3(shapes: Shapes, settings: Learning, network: Network, seed: int, device: str = "cpu") -> Td3:
    return (FusedTd3 if can_fuse(shapes, settings, network, device) else Td3)(shapes, settings, network, seed, device)


class FusedTd3(Td3):
    def __init__(self, shapes: Shapes, settings: Learning, network: Network, seed: int, device: str = "cpu") -> None:
        super().__init__(shapes, settings, network, seed, device)
        library = _library()
        assert library
        self._native = library
        self._evenly = torch.ones(settings.batch_size)
        self._target_values = torch.zeros(settings.batch_size)
        self._update = _Update(
            actor=self._describe("actor"),
            critic=self._describe("critic"),
            batch_size=settings.batch_size,
            previous_steering=shapes.previous_steering,
            reward_scale=settings.reward_scale,
            huber_delta=settings.huber_delta or math.inf,
            saturation_cost=settings.saturation_cost,
            smoothness=settings.smoothness,
            targets=self._target_values.data_ptr(),
        )
        self._scratch = torch.zeros(library.scratch_floats(byref(self._update)))
        self._update.scratch = self._scratch.data_ptr()

    def _describe(self, name: str) -> _Network:
        network, optimiser = self.networks[name], self.optimisers[name]
        return _Network(
            members=network.members,
            layers=len(network.layers),
            layer_norm=network.norm == "layer",
            sizes=network.sizes,
            weights=network.flat.data_ptr(),
            target=self.targets[name].flat.data_ptr(),
            gradient=network.gradient.data_ptr(),
            moments=optimiser.moments.data_ptr(),
            steps=optimiser.steps.data_ptr(),
            weight_decay=self.settings.weight_decay,
        )

    def update(self, batch: Transitions, weights: Tensor | None = None) -> Tensor:
        settings, update = self.settings, self._update
        if batch.size != settings.batch_size:
            return super().update(batch, weights)
        batch = Transitions(*(column.contiguous() for column in batch))
        noise, errors = self.smoothing_noise(batch.action.shape), torch.empty(batch.size)
        for name, column in zip(batch._fields, batch, strict=True):
            setattr(update, name, column.data_ptr())
        update.noise, update.errors = noise.data_ptr(), errors.data_ptr()
        update.importance = (self._evenly if weights is None else weights).data_ptr()
        update.critic.rate = settings.rate * self.rate_share
        self._native.update_critic(byref(update))
        self.metrics["train/critic_loss"] = update.critic_loss
        if self.actor_is_due:
            update.actor.rate = settings.actor_rate * self.rate_share
            self._native.update_actor(byref(update))
            self.metrics["train/actor_loss"] = update.actor_loss
        self.finish_update()
        return errors
