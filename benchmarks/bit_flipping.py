"""The bit-flipping task of the HER paper. Importing this module registers BitFlipping-v0."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces


class BitFlipping(gymnasium.Env[Any, Any]):
    def __init__(self, bits: int = 10) -> None:
        self.action_space = spaces.Discrete(bits)
        self.observation_space = spaces.Dict(
            dict.fromkeys(("observation", "achieved_goal", "desired_goal"), spaces.MultiBinary(bits))
        )
        self._bits = bits

    def compute_terminated(self, achieved: Any, desired: Any, info: object) -> Any:
        return (achieved == desired).all(-1)

    def compute_reward(self, achieved: Any, desired: Any, info: object) -> Any:
        return self.compute_terminated(achieved, desired, info) - 1.0

    def _observe(self) -> dict[str, Any]:
        return {
            "observation": self._state.copy(),
            "achieved_goal": self._state.copy(),
            "desired_goal": self._goal.copy(),
        }

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, self._goal = self.np_random.integers(2, size=(2, self._bits), dtype=np.int8)
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._state[action] ^= 1
        reached = bool((self._state == self._goal).all())
        return self._observe(), reached - 1.0, reached, False, {"is_success": reached}


gymnasium.register("BitFlipping-v0", BitFlipping, max_episode_steps=10)
