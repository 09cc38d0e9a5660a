"""The vector environment as Stable-Baselines3 expects one. No other module imports that library."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Wrapper
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvObs, VecEnvStepReturn

from sim_bridge.arrays import Array
from sim_bridge.envs.copies import NeverShallow
from sim_bridge.envs.infos import Info, of_car, per_car_infos
from sim_bridge.envs.vector import TorcsVectorEnv
from sim_bridge.errors import RacerError


class TorcsVecEnv(NeverShallow, VecEnv):
    """Keyword arguments are those of sim_bridge/Torcs-v0. The cars share one environment, `vector`, so an attribute
    or a method belongs to all of them."""

    def __init__(self, num_envs: int = 1, render_mode: str | None = None, **settings: Any) -> None:
        if "autoreset_mode" in settings:
            raise RacerError(
                "Stable-Baselines3 always resets a car in the step that ends it. Leave out autoreset_mode."
            )
        self.vector = TorcsVectorEnv(num_envs, render_mode, AutoresetMode.SAME_STEP, **settings)
        super().__init__(num_envs, self.vector.single_observation_space, self.vector.single_action_space)

    def set_options(self, options: list[dict[str, Any]] | dict[str, Any] | None = None) -> None:
        if isinstance(options, list):
            raise RacerError("The cars share their reset options. Give one dict, whose values may be one per car.")
        super().set_options(options)

    def reset(self) -> VecEnvObs:
        observation, info = self.vector.reset(seed=self._seeds, options=self._options[0])
        self.reset_infos = self._infos(info)
        self._reset_seeds()
        self._reset_options()
        return observation

    def _infos(self, info: Info) -> list[Info]:
        return per_car_infos(info | {"ending": self.vector.scorer.ending_names})

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observation, rewards, terminated, truncated, info = self.vector.step(self._actions)
        final_observations, final_info = info.pop("final_obs", ()), info.pop("final_info", {})
        infos, ended = self._infos(info), terminated | truncated
        for car in np.flatnonzero(ended).tolist():
            self.reset_infos[car] = infos[car]
            infos[car] = of_car(final_info, car) | {"terminal_observation": final_observations[car]}
        for own, cut_short in zip(infos, truncated.tolist(), strict=True):
            own["TimeLimit.truncated"] = cut_short
        return observation, rewards.astype(np.float32), ended, infos

    def close(self) -> None:
        self.vector.close()

    def get_images(self) -> Sequence[Array | None]:
        return self.vector.render() or [None] * self.num_envs

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self.vector, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._require_all(indices)
        setattr(self.vector, attr_name, value)

    def env_method(
        self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> list[Any]:
        """Calls it once."""
        self._require_all(indices)
        return [getattr(self.vector, method_name)(*arguments, **keywords)] * self.num_envs

    def env_is_wrapped(
        self, wrapper_class: type[Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _require_all(self, indices: VecEnvIndices) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise RacerError(
                "The cars share one environment, so this cannot be done for some alone. Leave out indices."
            )
