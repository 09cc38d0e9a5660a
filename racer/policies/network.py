"""A trained network as plain numpy. Collectors, drivers and exported files all act through this one class."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from racer.policies.protocol import State
from racer.policies.shapes import Shapes
from sim_bridge.arrays import Array
from sim_bridge.settings import overlay

CONVOLUTIONS = ((16, 4, 4), (32, 3, 2))  # channels, kernel size, stride
NORM_EPSILON = 1e-5


def _layer_norm(values: Array) -> Array:
    width = values.shape[-1]
    centred = values - values.sum(-1, keepdims=True) / width  # np.mean and np.var take twice as long
    return centred / np.sqrt((centred * centred).sum(-1, keepdims=True) / width + NORM_EPSILON)


@dataclass(frozen=True, eq=False)
class NetworkPolicy:
    head: str  # td3, dqn or ppo
    shapes: Shapes
    weights: dict[str, Array]  # layers are NETWORK.INDEX.weight (members x inputs x outputs) and .bias
    layer_norm: bool = False

    def features(self, observations: Array) -> Array:
        weights, shapes = self.weights, self.shapes
        frames = observations.reshape(len(observations), shapes.stack, shapes.frame)
        numbers = frames[..., shapes.pixels :].reshape(len(frames), -1)
        if "inputs.mean" in weights:
            numbers = np.clip(
                (numbers - weights["inputs.mean"]) * weights["inputs.scale"],
                -weights["inputs.clip"],
                weights["inputs.clip"],
            )
        if not shapes.image:
            return numbers
        planes = frames[..., : shapes.pixels].reshape(len(frames), shapes.stack, *shapes.image)
        planes = planes.transpose(0, 2, 3, 1, 4).reshape(len(frames), *shapes.image[:2], -1)
        for index, (_, size, stride) in enumerate(CONVOLUTIONS):
            patches = sliding_window_view(planes, (size, size), (1, 2))[:, ::stride, ::stride]
            planes = np.tensordot(patches, weights[f"encoder.{index}.weight"], ((3, 4, 5), (1, 2, 3)))
            planes = np.maximum(planes + weights[f"encoder.{index}.bias"], 0)
        code = (
            planes.transpose(0, 3, 1, 2).reshape(len(frames), -1) @ weights["encoder.out.weight"].T
            + weights["encoder.out.bias"]
        )
        return np.concatenate([np.tanh(code), numbers], 1)

    def layers(self, network: str) -> int:
        return sum(name.startswith(network) for name in self.weights) // 2

    def run(self, network: str, values: Array) -> Array:
        """Members x rows x outputs."""
        for index in range(self.layers(network)):
            if index:
                if self.layer_norm:
                    values = _layer_norm(values)
                values = np.maximum(values, 0)
            values = values @ self.weights[f"{network}.{index}.weight"] + self.weights[f"{network}.{index}.bias"]
        return values

    def _expected(self, outputs: Array) -> Array:
        if "support" not in self.weights:
            return outputs
        logits = outputs.reshape(len(outputs), -1, len(self.weights["support"]))
        odds = np.exp(logits - logits.max(-1, keepdims=True))
        return odds @ self.weights["support"] / odds.sum(-1)

    def _critique(self, features: Array, actions: Array) -> Array:
        return self.run("critic", np.concatenate([features, actions], 1)).mean(0)[:, 0]

    def act(
        self,
        observations: Array,
        state: State = None,
        starts: Array | None = None,
        random: np.random.Generator | None = None,
    ) -> tuple[Array, State]:
        return self.actions(observations, random), None

    def to_tree(self) -> dict[str, Any]:
        return {"kind": "network", **asdict(self)}

    def actions(self, observations: Array, random: np.random.Generator | None = None) -> Array:
        """The best actions; with a generator, ppo samples its policy."""
        features = self.features(observations)
        if self.head == "td3":
            proposals = np.tanh(self.run("actor", features))
            if len(proposals) == 1:
                return proposals[0]
            chosen = np.argmax([self._critique(features, actions) for actions in proposals], 0)
            return proposals[chosen, np.arange(len(features))]
        outputs = self.run("actor", features)[0]
        if self.head == "dqn":
            outputs = self._expected(outputs)
        elif self.shapes.low:
            spread = np.exp(self.weights["log_spread"])
            return outputs + spread * random.standard_normal(outputs.shape, np.float32) if random else outputs
        elif random:
            outputs = outputs + random.gumbel(size=outputs.shape)
        choices = np.eye(self.shapes.actions, dtype=np.float32)[outputs.argmax(1)]
        return choices + 0 * outputs.sum(1, keepdims=True)  # keeps a NaN

    def value(self, observations: Array, actions: Array) -> Array:
        """Q, or for ppo the state's value, in scaled reward."""
        features = self.features(observations)
        if self.head == "td3":
            return self._critique(features, actions)
        if self.head == "dqn":
            return self._expected(self.run("actor", features)[0])[np.arange(len(features)), actions.argmax(1)]
        return self._expected(self.run("critic", features)[0])[:, 0]


def from_tree(tree: dict[str, Any]) -> NetworkPolicy:
    return NetworkPolicy(tree["head"], overlay(Shapes(0, 0), tree["shapes"]), tree["weights"], tree["layer_norm"])
