"""A trained network as plain numpy. Collectors, drivers and exported files all act through this one class."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sim_bridge.telemetry import Array

CONVOLUTIONS = ((16, 4, 4), (32, 3, 2))  # channels, kernel size, stride
NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class Shapes:
    """An environment's spaces. Inside the product every action is a vector on the scale -1 to 1."""

    frame: int  # numbers in one flattened observation
    actions: int
    low: tuple[float, ...] = ()  # empty for discrete actions, where the largest entry is the choice
    high: tuple[float, ...] = ()
    image: tuple[int, ...] = ()  # height, width and channels of the picture that a frame starts with
    goal: int = 0
    stack: int = 1
    previous_steering: int = field(default=-1, compare=False)  # the input that holds it, if one does

    @property
    def inputs(self) -> int:
        return self.frame * self.stack

    @property
    def pixels(self) -> int:
        return int(np.prod(self.image)) if self.image else 0

    def to_env(self, actions: Array) -> Array:
        if not self.low:
            return actions.argmax(-1)
        low, high = np.array(self.low, np.float32), np.array(self.high, np.float32)
        return np.clip(low + (actions + 1) * (high - low) / 2, low, high)


def goal_numbers(achieved: Array, desired: Array) -> Array:
    """The gap is given too: a small network tells it poorly from two large numbers."""
    return np.concatenate([achieved, desired, np.arcsinh(desired - achieved)], -1)


def is_picture(batch: Array) -> bool:
    return batch.dtype == np.uint8 and batch.ndim > 2


def flatten(observation: Any) -> Array:
    """A batch of observations as rows: the picture or the goals first, then the other entries by name."""
    parts = dict(observation) if isinstance(observation, dict) else {"": observation}
    rows = []
    if "desired_goal" in parts:
        rows.append(goal_numbers(*(parts.pop(name).astype(np.float32) for name in ("achieved_goal", "desired_goal"))))
    for name in sorted(parts, key=lambda name: (not is_picture(parts[name]), name)):
        row = parts[name].reshape(len(parts[name]), -1)
        rows.append(row * np.float32(1 / 255) if is_picture(parts[name]) else row)
    return np.concatenate(rows, 1, dtype=np.float32)


def _layer_norm(values: Array) -> Array:
    width = values.shape[-1]
    centred = values - values.sum(-1, keepdims=True) / width  # np.mean and np.var take twice as long
    return centred / np.sqrt((centred * centred).sum(-1, keepdims=True) / width + NORM_EPSILON)


class FrameStack:
    """The latest frames of each car, oldest first. An episode starts with copies of its first."""

    def __init__(self, shapes: Shapes, cars: int) -> None:
        self._frames = np.zeros((cars, shapes.stack, shapes.frame), np.float32)

    def push(self, frames: Array) -> Array:
        self._frames = np.concatenate([self._frames[:, 1:], frames[:, None]], 1)
        return self._frames.reshape(len(frames), -1)

    def restart(self, cars: Array, frames: Array) -> Array:
        self._frames = np.where(cars[:, None, None], frames[:, None], self._frames)
        return self._frames.reshape(len(frames), -1)


@dataclass(frozen=True, eq=False)
class Policy:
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

    def act(self, observations: Array, random: np.random.Generator | None = None) -> Array:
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
