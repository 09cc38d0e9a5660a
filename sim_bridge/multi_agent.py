"""One race of several agents, as a PettingZoo parallel environment. No other module imports that library."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.vector import AutoresetMode

from sim_bridge.arrays import Array
from sim_bridge.envs.infos import Info, of_car
from sim_bridge.envs.resets import OPTIONS
from sim_bridge.envs.spaces import action_space_of, observation_space_of
from sim_bridge.envs.vector import TorcsVectorEnv
from sim_bridge.errors import RacerError, require

try:
    from pettingzoo import ParallelEnv
except ImportError:
    raise RacerError("This needs PettingZoo: pip install 'torcs-racer[pettingzoo]'.") from None

NEUTRAL = 0
PerAgent = dict[str, Any]


class _Race(TorcsVectorEnv):
    """It goes on when a car's episode ends. That car brakes, and is an obstacle."""

    retired: Array

    def _end_whole_races(self, driving: Array) -> None:
        pass

    def _drive(self, cars: Array) -> Array:
        self.cockpit.wished[self.retired] = (0, 0, 1)
        self.cockpit.manual_gear = np.where(self.retired, NEUTRAL, np.nan)
        return super()._drive(cars)


class TorcsParallelEnv(ParallelEnv[str, Any, Any]):
    """The agents are car_0, car_1 and so on, in grid order. Keyword arguments are those of sim_bridge/Torcs-v0."""

    metadata: dict[str, Any] = {"name": "torcs_race_v0", "render_modes": []}  # noqa: RUF012 (PettingZoo's way)

    def __init__(self, cars: int = 2, render_mode: None = None, **settings: Any) -> None:
        require(render_mode is None, "render_mode", render_mode, "None, since a batch draws no 3D view")
        if fixed := sorted({"cars_per_race", "autoreset_mode"} & set(settings)):
            raise RacerError(f"This is one race of `cars` agents, which only reset() starts. Leave out {fixed[0]}.")
        settings = {"observation": ("motion", "lookahead", "traffic"), "transport": "batch"} | settings
        self.vector = _Race(cars, None, AutoresetMode.DISABLED, cars_per_race=cars, **settings)
        self.render_mode = None
        self.possible_agents = [f"car_{number}" for number in range(cars)]
        self.agents: list[str] = []
        sample, actions = self.vector.cockpit.sample_observation(), self.vector.interface.actions
        self.observation_spaces = {agent: observation_space_of(sample) for agent in self.possible_agents}
        self.action_spaces = {agent: action_space_of(actions) for agent in self.possible_agents}

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def _by_agent(self, values: Any) -> PerAgent:
        return {agent: of_car(values, self.possible_agents.index(agent)) for agent in self.agents}

    def _infos(self, info: Info) -> PerAgent:
        return self._by_agent(info | {"position": self.vector.telemetry.position.astype(int)})

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[PerAgent, PerAgent]:
        """The options are the vector environment's. PettingZoo requires that others be ignored."""
        known = {name: value for name, value in (options or {}).items() if name in OPTIONS and name != "reset_mask"}
        observation, info = self.vector.reset(seed=seed, options=known)
        self.agents, self.vector.retired = list(self.possible_agents), np.zeros(len(self.possible_agents), bool)
        return self._by_agent(observation), self._infos(info)

    def _batch_of(self, actions: Mapping[str, Any]) -> Array:
        require(set(actions) >= set(self.agents), "The set of agents with actions", set(actions), str(set(self.agents)))
        shape = self.vector.single_action_space.shape or ()
        for agent in self.agents:
            require(np.shape(actions[agent]) == shape, f"The action of {agent}", actions[agent], f"of shape {shape}")
        return np.array([actions[agent] if agent in self.agents else np.zeros(shape) for agent in self.possible_agents])

    def step(self, actions: Mapping[str, Any]) -> tuple[PerAgent, PerAgent, PerAgent, PerAgent, PerAgent]:
        if not self.agents:
            raise RacerError("No agent is racing. Call reset().")
        observation, rewards, terminated, truncated, info = self.vector.step(self._batch_of(actions))
        observations, earned, terminations, truncations = map(
            self._by_agent, (observation, rewards, terminated, truncated)
        )
        infos = self._infos(info)
        self.vector.retired |= terminated | truncated
        self.agents = [agent for agent in self.agents if not (terminations[agent] or truncations[agent])]
        return observations, earned, terminations, truncations, infos

    def close(self) -> None:
        self.vector.close()


parallel_env = TorcsParallelEnv
