"""A policy with what it remembers between steps, acting on an environment's own observations."""

from typing import Any

import numpy as np

from racer.policies.protocol import Policy, State
from racer.policies.shapes import FrameStack, flatten
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError


def _as_arrays(observation: Any, add_batch_axis: bool) -> Any:
    if isinstance(observation, dict):
        return {name: _as_arrays(part, add_batch_axis) for name, part in observation.items()}
    return np.asarray(observation)[None] if add_batch_axis else np.asarray(observation)


class Agent:
    """Keeps the frame stack and the recurrent state. Both start afresh when the number of rows changes."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._rows = 0
        self._stack = FrameStack(policy.shapes, 0)
        self._state: State = None

    def decide(self, frames: Array, starts: Array) -> tuple[Array, Array]:
        """For flat observations: the policy's inputs, and its actions on the scale -1 to 1."""
        if len(frames) != self._rows:
            self._rows, self._state = len(frames), None
            self._stack = FrameStack(self.policy.shapes, self._rows)
            starts = np.ones(self._rows, bool)
        inputs = self._stack.push(frames)
        if starts.any():
            inputs = self._stack.restart(starts, frames)
        actions, self._state = self.policy.act(inputs, self._state, starts)
        return inputs, actions

    def act(self, observation: Any, starts: Any = False) -> Any:
        """The environment's action for its observation, or a batch of actions for a batch."""
        frames, batched = self._frames(observation)
        if np.size(starts) not in (1, len(frames)):
            raise RacerError(f"starts has {np.size(starts)} entries, but there are {len(frames)} observations.")
        _, actions = self.decide(frames, np.broadcast_to(np.asarray(starts, bool).ravel(), len(frames)))
        shapes = self.policy.shapes
        chosen = shapes.to_env(actions).astype(np.float32 if shapes.low else np.int64)
        return chosen if batched else chosen[0]

    def _frames(self, observation: Any) -> tuple[Array, bool]:
        """The observation as rows, and whether it was a batch."""
        width = self.policy.shapes.frame
        for batched in (True, False):
            batch = _as_arrays(observation, add_batch_axis=not batched)
            parts = list(batch.values()) if isinstance(batch, dict) else [batch]
            has_rows = all(part.ndim > 1 and len(part) == len(parts[0]) for part in parts)
            if has_rows and (frames := flatten(batch)).shape[1] == width:
                return frames, batched
        given = ", ".join(str(part.shape[1:]) for part in parts)
        raise RacerError(
            f"The observation has the shape {given}, but this driver observes {width} numbers. "
            "driver.make_env() makes the environment that fits it."
        )
