"""A policy with what it remembers between steps, acting on an environment's own observations."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from racer.policies.network import NetworkPolicy, RowByRowPolicy
from racer.policies.protocol import Policy, State
from racer.policies.shapes import FrameStack, flatten
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError


def _as_arrays(observation: Any, add_batch_axis: bool) -> Any:
    if isinstance(observation, dict):
        return {name: _as_arrays(part, add_batch_axis) for name, part in observation.items()}
    return np.asarray(observation)[None] if add_batch_axis else np.asarray(observation)


class Agent:
    """Keeps the frame stack and the recurrent state. Both start afresh when the number of rows changes.

    Each row gets exactly the action that it would get alone, so a driver's lap is the same in a batch of any size.
    """

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._row_by_row = None
        if type(policy) is NetworkPolicy:  # any other is asked once for each row
            self._row_by_row = RowByRowPolicy(policy.head, policy.shapes, policy.weights, policy.layer_norm)
        self._start_afresh(0)

    def _start_afresh(self, rows: int) -> None:
        self._stack = FrameStack(self.policy.shapes, rows)
        self._states: list[State] = [None] * rows
        self._starting = np.ones(rows, bool)  # until each row's next decision
        self._actions = np.zeros((rows, self.policy.shapes.actions), np.float32)

    def decide(self, frames: Array, starts: Array, cars: Array | None = None) -> tuple[Array, Array]:
        """For flat observations: the policy's inputs, and its actions on the scale -1 to 1.

        With the mask `cars` only those decide. The others keep their memory, and their latest inputs and actions.
        """
        if len(frames) != len(self._states):
            self._start_afresh(len(frames))
        if cars is not None and np.count_nonzero(cars) == len(cars):
            cars = None
        waiting = self._starting | starts
        starts = waiting if cars is None else waiting & cars
        self._starting = waiting ^ starts
        inputs = self._stack.push(frames, cars)
        if np.count_nonzero(starts):
            inputs = self._stack.restart(starts, frames)
        if cars is None:
            self._actions = self._ask(range(len(frames)), inputs, starts)
        elif rows := np.flatnonzero(cars).tolist():
            chosen = self._ask(rows, inputs[rows], starts[rows])
            self._actions = self._actions.astype(chosen.dtype)
            self._actions[rows] = chosen
        return inputs, self._actions

    def _ask(self, rows: Sequence[int], inputs: Array, starts: Array) -> Array:
        """The actions for these rows, whose inputs and starts are given."""
        if self._row_by_row:
            return (self.policy if len(rows) == 1 else self._row_by_row).act(inputs)[0]
        actions = []
        for row, own_inputs, start in zip(rows, inputs, starts, strict=True):
            action, self._states[row] = self.policy.act(own_inputs[None], self._states[row], start[None])
            actions.append(action)
        return np.concatenate(actions)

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
