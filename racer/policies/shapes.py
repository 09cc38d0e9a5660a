"""Observations and actions as policies see them: flat rows of numbers."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from sim_bridge.arrays import Array, clipped

PIXEL_SCALE = np.float32(1 / 255)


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
    solo_frame: int = field(default=0, compare=False)  # with racecraft, the first numbers, which the solo actor sees

    @property
    def inputs(self) -> int:
        return self.frame * self.stack

    @property
    def pixels(self) -> int:
        return int(np.prod(self.image)) if self.image else 0

    @cached_property
    def _bounds(self) -> tuple[Array, Array]:
        return np.array(self.low, np.float32), np.array(self.high, np.float32)

    def to_env(self, actions: Array) -> Array:
        if not self.low:
            return actions.argmax(-1)
        low, high = self._bounds
        return clipped(low + (actions + 1) * (high - low) / 2, low, high)


def goal_numbers(achieved: Array, desired: Array) -> Array:
    """The gap is given too: a small network tells it poorly from two large numbers."""
    return np.concatenate([achieved, desired, np.arcsinh(desired - achieved)], -1)


def is_picture(batch: Array) -> bool:
    return batch.dtype == np.uint8 and batch.ndim > 2


def flatten(observation: Any) -> Array:
    """A batch of observations as rows: the picture or the goals first, then the other entries by name."""
    if isinstance(observation, np.ndarray) and observation.ndim == 2:
        return observation.astype(np.float32)
    parts = dict(observation) if isinstance(observation, dict) else {"": observation}
    rows = []
    if "desired_goal" in parts:
        rows.append(goal_numbers(*(parts.pop(name).astype(np.float32) for name in ("achieved_goal", "desired_goal"))))
    for name in sorted(parts, key=lambda name: (not is_picture(parts[name]), name)):
        row = parts[name].reshape(len(parts[name]), -1)
        rows.append(row * PIXEL_SCALE if is_picture(parts[name]) else row)
    return np.concatenate(rows, 1, dtype=np.float32)


class FrameStack:
    """The latest frames of each car, oldest first. An episode starts with copies of its first."""

    def __init__(self, shapes: Shapes, cars: int) -> None:
        self._frames = np.zeros((cars, shapes.stack, shapes.frame), np.float32)

    def push(self, frames: Array, cars: Array | None = None) -> Array:
        """Adds a frame for all cars, or for those that `cars` marks."""
        pushed = np.concatenate([self._frames[:, 1:], frames[:, None]], 1)
        self._frames = pushed if cars is None else np.where(cars[:, None, None], pushed, self._frames)
        return self._frames.reshape(len(frames), -1)

    def restart(self, cars: Array, frames: Array) -> Array:
        self._frames = np.where(cars[:, None, None], frames[:, None], self._frames)
        return self._frames.reshape(len(frames), -1)
