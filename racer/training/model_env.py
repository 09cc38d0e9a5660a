"""The model that a dyna run has learned, as a Gymnasium environment."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import Env, spaces

from racer.algorithms.dynamics import Dynamics
from racer.policies.shapes import Shapes
from racer.storage import load_tree, unpacking
from racer.training.run_folder import RunFolder
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError, require
from sim_bridge.settings import overlay


class ModelEnv(Env[Array, Any]):
    """Episodes start where real ones did. It is a prediction, not TORCS, and drifts as an episode grows long."""

    def __init__(self, run: str | Path, max_steps: int = 200) -> None:
        folder = RunFolder(Path(run).expanduser())
        config, checkpoint = folder.config(), load_tree(folder.checkpoint, "checkpoint")
        with unpacking(folder.checkpoint, "checkpoint"):
            saved = checkpoint["loop"]
            if not len(saved.get("starts", ())):
                raise RacerError(
                    f"{run} holds no learned model with start states. Train with the preset dyna, for at least one "
                    "episode."
                )
            self._shapes = shapes = overlay(Shapes(0, 0), saved["shapes"])
            self._model = Dynamics(shapes, config.net.hidden, config.seed)
            self._model.restore(saved["model"])
        self._starts, self._max_steps = saved["starts"], max_steps
        self._low, self._high = np.array([shapes.low, shapes.high], np.float32)
        self.observation_space = spaces.Box(-np.inf, np.inf, (shapes.inputs,), np.float32)
        self.action_space = spaces.Box(self._low, self._high) if shapes.low else spaces.Discrete(shapes.actions)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._observation, self._steps = torch.tensor(self.np_random.choice(self._starts))[None], 0
        return self._observation[0].numpy().copy(), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if not hasattr(self, "_observation"):
            raise RacerError("Call reset() before step().")
        action = np.asarray(action)
        fits = action.shape == self._low.shape if self._shapes.low else self.action_space.contains(action)
        require(fits, "The action", action.tolist(), f"one of {self.action_space}")
        scaled = (
            2 * (action - self._low) / (self._high - self._low) - 1
            if self._shapes.low
            else np.eye(self._shapes.actions)[action]
        )
        self._observation, reward, ending = self._model.predict(
            self._observation, torch.tensor(scaled, dtype=torch.float32)[None]
        )
        self._steps += 1
        return (
            self._observation[0].numpy().copy(),
            float(reward),
            bool(ending > 0.5),
            self._steps >= self._max_steps,
            {},
        )
