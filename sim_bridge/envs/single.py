"""The single-car environment: a vector environment of one."""

from typing import Any

import numpy as np
from gymnasium import Env
from gymnasium.vector import AutoresetMode

from sim_bridge.engines.simulation import Simulation
from sim_bridge.envs.copies import NeverShallow
from sim_bridge.envs.infos import of_car
from sim_bridge.envs.vector import TorcsVectorEnv
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.driving.interface import Interface
from sim_bridge.task.scoring.episode import Episode


class TorcsEnv(NeverShallow, Env[Any, Any]):
    """Keyword arguments are the fields of Simulation, Interface and Episode."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array", "human"]}  # noqa: RUF012 (Gymnasium's way)
    _vector_class = TorcsVectorEnv

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        self.vector = self._vector_class(1, render_mode, AutoresetMode.DISABLED, **settings)
        self.render_mode = render_mode
        self.metadata = {**self.metadata, "render_fps": self.vector.metadata["render_fps"]}
        self.observation_space = self.vector.single_observation_space
        self.action_space = self.vector.single_action_space

    @property
    def simulation(self) -> Simulation:
        return self.vector.simulation

    @property
    def interface(self) -> Interface:
        return self.vector.interface

    @property
    def episode(self) -> Episode:
        return self.vector.episode

    @property
    def maps(self) -> list[TrackMap]:
        return self.vector.maps

    @property
    def telemetry(self) -> Telemetry:
        """The car's latest sensors."""
        return Telemetry(self.vector.telemetry.data[0].copy(), of_car(self.vector.telemetry.extra, 0))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        observation, info = self.vector.reset(seed=seed, options=options)
        return of_car(observation, 0), of_car(info, 0)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        results = self.vector.step(np.asarray(action)[None])
        observation, reward, terminated, truncated, info = (of_car(result, 0) for result in results)
        return observation, reward, terminated, truncated, info

    def render(self) -> Any:
        frames = self.vector.render()
        return frames[0] if frames else None

    def close(self) -> None:
        self.vector.close_extras()
