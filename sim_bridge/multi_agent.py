"""One race of several agents, as a PettingZoo environment. No other module imports that library."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector import AutoresetMode

from sim_bridge.arrays import Array
from sim_bridge.envs.copies import NeverShallow
from sim_bridge.envs.infos import Info, of_car
from sim_bridge.envs.resets import OPTIONS
from sim_bridge.envs.spaces import action_space_of, observation_space_of
from sim_bridge.envs.vector import TorcsVectorEnv
from sim_bridge.errors import RacerError, require
from sim_bridge.task.driving.cockpit import Observation
from sim_bridge.task.terms.declared import OBSERVATION_LIMIT

try:
    from pettingzoo import AECEnv, ParallelEnv
    from pettingzoo.utils.conversions import parallel_to_aec
except ImportError:
    raise RacerError("This needs PettingZoo. In the project's folder, run `pip install -e '.[pettingzoo]'`.") from None

NEUTRAL = 0
PerAgent = dict[str, Any]


class _Race(TorcsVectorEnv):
    """It goes on when a car's episode ends. That car brakes, and is an obstacle."""

    retired: Array

    def _end_whole_races(self, driving: Array) -> None:
        pass

    def _end_for_relaunches(self, driving: Array) -> None:
        """Nobody need be cut short, since all cars start together anyway."""

    def _drive(self, cars: Array) -> Array:
        self.cockpit.wished[self.retired] = (0, 0, 1)
        self.cockpit.manual_gear = np.where(self.retired, NEUTRAL, np.nan)
        return super()._drive(cars)


def _numbers_in(observation: Observation) -> list[Array]:
    """Its parts without the pictures, each with a row per car."""
    parts = observation.values() if isinstance(observation, dict) else [observation]
    return [part for part in parts if part.dtype != np.uint8]


class TorcsParallelEnv(NeverShallow, ParallelEnv[str, Any, Any]):
    """The agents are car_0, car_1 and so on, in grid order. Keyword arguments are those of sim_bridge/Torcs-v0.

    An info holds only numbers, which learners turn into tensors: its `ending` is an index into `endings`.
    """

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
        per_car = sum(part.shape[1] for part in _numbers_in(sample)) + 2  # see state()
        self.state_space = spaces.Box(-OBSERVATION_LIMIT, OBSERVATION_LIMIT, (cars * per_car,), np.float32)
        self.endings = self.vector.scorer.possible_endings
        self._observation: Observation | None = None  # of all cars; None until the first reset

    def __getstate__(self) -> dict[str, Any]:
        """A copy's race has not begun."""
        return vars(self) | {"agents": [], "_observation": None}

    @property
    def np_random(self) -> np.random.Generator:
        """SuperSuit's wrappers draw from it."""
        return self.vector.np_random

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def _by_agent(self, values: Any) -> PerAgent:
        return {agent: of_car(values, self.possible_agents.index(agent)) for agent in self.agents}

    def _infos(self, info: Info) -> PerAgent:
        endings = np.array([self.endings.index(name) for name in info["ending"]])
        return self._by_agent(info | {"ending": endings, "position": self.vector.telemetry.position.astype(int)})

    def state(self) -> Array:
        """For a central critic. Car after car, retired ones too: the numbers that it observes, the share of the lap
        that it is from the line, and 1 while its agent races."""
        if self._observation is None:
            raise RacerError("Call reset() before state().")
        share_of_lap = self.vector.telemetry.from_start / self.vector.track_lengths
        columns = [*_numbers_in(self._observation), share_of_lap, ~self.vector.retired]
        return np.column_stack(columns).astype(np.float32).ravel()

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[PerAgent, PerAgent]:
        """The options are the vector environment's. PettingZoo requires that others be ignored."""
        known = {name: value for name, value in (options or {}).items() if name in OPTIONS and name != "reset_mask"}
        observation, info = self.vector.reset(seed=seed, options=known)
        self.agents, self.vector.retired = list(self.possible_agents), np.zeros(len(self.possible_agents), bool)
        self._observation = deepcopy(observation)
        return self._by_agent(observation), self._infos(info)

    def _batch_of(self, actions: Mapping[str, Any]) -> Array:
        require(set(actions) >= set(self.agents), "The set of agents with actions", set(actions), str(set(self.agents)))
        shape = self.vector.single_action_space.shape or ()
        for agent in self.agents:
            require(np.shape(actions[agent]) == shape, f"The action of {agent}", actions[agent], f"of shape {shape}")
        return np.array([actions[agent] if agent in self.agents else np.zeros(shape) for agent in self.possible_agents])

    def step(self, actions: Mapping[str, Any]) -> tuple[PerAgent, PerAgent, PerAgent, PerAgent, PerAgent]:
        if not (self.agents or actions or self._observation is None):
            return {}, {}, {}, {}, {}  # only so does SuperSuit's black_death learn that the race is over
        if not self.agents:
            raise RacerError("No agent is racing. Call reset().")
        observation, rewards, terminated, truncated, info = self.vector.step(self._batch_of(actions))
        observations, earned, terminations, truncations = map(
            self._by_agent, (observation, rewards, terminated, truncated)
        )
        infos, self._observation = self._infos(info), deepcopy(observation)
        self.vector.retired |= terminated | truncated
        self.agents = [agent for agent in self.agents if not (terminations[agent] or truncations[agent])]
        return observations, earned, terminations, truncations, infos

    def render(self) -> None:
        """A batch draws no 3D view."""

    def close(self) -> None:
        self.vector.close()


parallel_env = TorcsParallelEnv


def env(cars: int = 2, **settings: Any) -> AECEnv[str, Any, Any]:
    """The same race in PettingZoo's other form, in which the agents act in turn."""
    return parallel_to_aec(TorcsParallelEnv(cars, **settings))
