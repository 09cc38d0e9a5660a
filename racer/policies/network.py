"""A trained network as plain numpy, so that collectors, drivers and exported files act without torch."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from racer.policies.encoder import NUMPY, encode, encoder_settings, strides_in
from racer.policies.heads import POLICY_HEADS
from racer.policies.protocol import State
from racer.policies.shapes import Shapes
from sim_bridge.arrays import Array

NORM_EPSILON = 1e-5
NETWORKS = ("actor", "critic", "solo")


def _layer_norm(values: Array) -> Array:
    width = values.shape[-1]
    centred = values - values.sum(-1, keepdims=True) / width  # np.mean and np.var take twice as long
    return centred / np.sqrt((centred * centred).sum(-1, keepdims=True) / width + NORM_EPSILON)


@dataclass(frozen=True, eq=False)
class TrainedPolicy:
    """What our learners give. It has two networks, "actor" and "critic", and each may have several members. With
    racecraft it also has "solo", whose outputs the actor corrects: see racecraft.py."""

    head: str  # a name in POLICY_HEADS
    shapes: Shapes
    weights: dict[str, Array]  # layers are NETWORK.INDEX.weight (members x inputs x outputs) and .bias
    layer_norm: bool = False

    def features(self, observations: Array) -> Array:
        """The code of the pictures, if there are any, then the normalised numbers, then any solo actor's outputs."""
        weights, shapes = self.weights, self.shapes
        frames = observations.reshape(len(observations), shapes.stack, shapes.frame)
        numbers = frames[..., shapes.pixels :].reshape(len(frames), -1)
        if "inputs.mean" in weights:
            clip = weights["inputs.clip"]
            numbers = np.clip((numbers - weights["inputs.mean"]) * weights["inputs.scale"], -clip, clip)
        if shapes.solo_frame:
            return np.concatenate([numbers, self.run("solo", numbers[:, : shapes.solo_frame])[0]], 1)
        if not shapes.image:
            return numbers
        return np.concatenate([self._encode(frames[..., : shapes.pixels]), numbers], 1)

    def _encode(self, pictures: Array) -> Array:
        return encode(pictures, self.shapes, self.weights, strides_in(self.weights), NUMPY)

    @cached_property
    def _layer_counts(self) -> dict[str, int]:
        return {network: sum(name.startswith(f"{network}.") for name in self.weights) // 2 for network in NETWORKS}

    def layers(self, network: str) -> int:
        return self._layer_counts[network]

    def members(self, network: str) -> int:
        return len(self.weights.get(f"{network}.0.weight", ()))

    def run(self, network: str, values: Array) -> Array:
        """Members x rows x outputs."""
        for index in range(self.layers(network)):
            if index:
                if self.layer_norm:
                    values = _layer_norm(values)
                values = np.maximum(values, 0)
            values = values @ self.weights[f"{network}.{index}.weight"] + self.weights[f"{network}.{index}.bias"]
        return values

    def act(
        self,
        observations: Array,
        state: State = None,
        starts: Array | None = None,
        random: np.random.Generator | None = None,
    ) -> tuple[Array, State]:
        features = self.features(observations)
        return POLICY_HEADS[self.head].actions(self, features, self.run("actor", features), random), None

    def actions(self, observations: Array, random: np.random.Generator | None = None) -> Array:
        """Those of `act`, with each row taken as the start of an episode."""
        return self.act(observations, random=random)[0]

    @property
    def has_values(self) -> bool:
        """One that has learned from a teacher alone has no critic."""
        return self.head == "dqn" or self.members("critic") > 0

    def value(self, observations: Array, actions: Array) -> Array:
        """In scaled reward."""
        return POLICY_HEADS[self.head].value(self, self.features(observations), actions)

    @property
    def value_name(self) -> str:
        """Q for an action's value, V for a state's."""
        return POLICY_HEADS[self.head].value_name

    def network_settings(self) -> dict[str, Any]:
        """The settings of [net] that these weights were made for."""
        settings: dict[str, Any] = {
            "norm": "layer" if self.layer_norm else "none",
            "input_clip": float(np.max(self.weights.get("inputs.clip", 0))),
            "frame_stack": self.shapes.stack,
        }
        actor, critic = (self.widths(network)[:-1] for network in ("actor", "critic"))
        if actor or critic:
            settings |= {"hidden": actor or critic, "critic_hidden": critic if actor and critic != actor else ()}
        return settings | (encoder_settings(self.weights) if self.shapes.image else {})

    def widths(self, network: str) -> tuple[int, ...]:
        """Of its layers' outputs."""
        return tuple(self.weights[f"{network}.{index}.bias"].shape[-1] for index in range(self.layers(network)))

    @property
    def quantiles(self) -> int:
        """Those that its critic gives, or 1 for any other kind of value."""
        return self.widths("critic")[-1] if self.head == "td3" and self.layers("critic") else 1

    def to_tree(self) -> dict[str, Any]:
        raise NotImplementedError


class NetworkPolicy(TrainedPolicy):
    """All of its networks are the built-in ones, so it needs numpy alone."""

    def acting_weights(self) -> dict[str, Array]:
        """Those that `act` reads: critics count only where they choose among several actors."""
        if self.members("actor") > 1:
            return self.weights
        return {name: array for name, array in self.weights.items() if not name.startswith(("critic", "solo_critic"))}

    def to_tree(self) -> dict[str, Any]:
        return {"kind": "network", **asdict(self)}


class RowByRowPolicy(NetworkPolicy):
    """Gives each row the very numbers that it would get alone. BLAS sums a product of whole matrices in another
    order, and a difference in the last digit grows into another lap."""

    def _encode(self, pictures: Array) -> Array:
        encode_all = super()._encode
        return np.concatenate([encode_all(picture[None]) for picture in pictures])

    def run(self, network: str, values: Array) -> Array:
        outputs = super().run(network, values[:, None, None])  # rows x members x 1 x outputs
        return outputs[:, :, 0].swapaxes(0, 1)
