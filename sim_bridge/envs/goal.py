"""A goal task: stop the car at a given spot on the road ahead."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from sim_bridge.arrays import Array
from sim_bridge.envs.single import TorcsEnv
from sim_bridge.envs.vector import Step, TorcsVectorEnv
from sim_bridge.errors import RacerError
from sim_bridge.task.episode import Ending

NEAREST_GOAL, FARTHEST_GOAL = 15.0, 60.0  # metres from the start
TOLERANCE = 2.0  # metres
STANDSTILL = 1.0  # m/s
# Stopping is the aim here, so nothing may forbid it.
STOP_DEFAULTS: dict[str, Any] = {
    "observation": ("motion", "lookahead"),
    "control_period": 0.2,
    "crawl_speed": 0,
    "stall_time": 1e9,
    "time_limit": 12,
}


class StopVectorEnv(TorcsVectorEnv):
    """A goal is metres from the start and a speed in m/s, which is 0. Reaching it scores 1 and
    ends the episode; every other step scores 0."""

    def __init__(self, num_envs: int = 1, *arguments: Any, **settings: Any) -> None:
        super().__init__(num_envs, *arguments, **STOP_DEFAULTS | settings)
        if not isinstance(self.single_observation_space, spaces.Box):
            raise RacerError("The stop task observes numbers only: leave out topdown and camera.")
        goal = spaces.Box(-1e5, 1e5, (2,), np.float32)
        self.single_observation_space = spaces.Dict(
            observation=self.single_observation_space, achieved_goal=goal, desired_goal=goal
        )
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self._goals = np.zeros((num_envs, 2), np.float32)
        self._start_metres = np.zeros(num_envs)

    def compute_terminated(self, achieved: Array, desired: Array, info: object) -> Array:
        gap = np.abs(achieved - desired)
        return (gap[..., 0] < TOLERANCE) & (gap[..., 1] < STANDSTILL)

    def compute_reward(self, achieved: Array, desired: Array, info: object) -> Array:
        return self.compute_terminated(achieved, desired, info).astype(float)

    def _start(self, cars: Array, *arguments: Any) -> None:
        super()._start(cars, *arguments)
        self._start_metres[cars] = self.telemetry.raced[cars]
        for car in np.flatnonzero(cars):
            self._goals[car, 0] = self.car_randoms[car].uniform(NEAREST_GOAL, FARTHEST_GOAL)

    def _observe(self, cars: Array) -> Any:
        observation = super()._observe(cars)
        achieved = np.stack([self.telemetry.raced - self._start_metres, self.telemetry.speed_x / 3.6], 1).astype(
            np.float32
        )
        return {"observation": observation, "achieved_goal": achieved, "desired_goal": self._goals.copy()}

    def step(self, actions: Array) -> Step:
        observation, _, terminated, truncated, info = super().step(actions)
        reached = self.compute_terminated(observation["achieved_goal"], self._goals, info)
        self._endings[reached] = Ending.FINISHED
        return (
            observation,
            reached.astype(float),
            terminated | reached,
            truncated & ~reached,
            info | {"is_success": reached, "_is_success": np.ones_like(reached)},
        )


class StopEnv(TorcsEnv):
    _vector_class = StopVectorEnv
    vector: StopVectorEnv

    def compute_reward(self, achieved: Array, desired: Array, info: object) -> Array:
        return self.vector.compute_reward(achieved, desired, info)

    def compute_terminated(self, achieved: Array, desired: Array, info: object) -> Array:
        return self.vector.compute_terminated(achieved, desired, info)
