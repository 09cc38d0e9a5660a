"""A goal task: stop the car at a given spot on the road ahead."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from sim_bridge.arrays import Array
from sim_bridge.envs.infos import Info
from sim_bridge.envs.resets import Reset
from sim_bridge.envs.single import TorcsEnv
from sim_bridge.envs.vector import TorcsVectorEnv
from sim_bridge.errors import RacerError
from sim_bridge.road.atlas import Atlas
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.scoring.scorer import Scorer
from sim_bridge.task.terms.declared import Term
from sim_bridge.task.terms.step import Step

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

    def _achieved(self, telemetry: Telemetry) -> Array:
        return np.stack([telemetry.raced - self._start_metres, telemetry.speed_x / 3.6], 1).astype(np.float32)

    def _reached(self, step: Step) -> Array:
        return self.compute_terminated(self._achieved(step.after), self._goals, None)

    def _make_scorer(self, cars: int, solo_atlas: Atlas | None = None) -> Scorer:
        reward = Term("goal", lambda step: self._reached(step).astype(float), cars)
        ending = Term("goal", self._reached, cars)
        return Scorer(self.episode, self.interface.control_period, cars, reward, [ending])

    def _start(self, reset: Reset, crashed: Array) -> None:
        super()._start(reset, crashed)
        self._start_metres[reset.cars] = self.telemetry.raced[reset.cars]
        for car in np.flatnonzero(reset.cars):
            self._goals[car, 0] = self.car_randoms[car].uniform(NEAREST_GOAL, FARTHEST_GOAL)

    def _observe(self, moved: Array) -> Any:
        return {
            "observation": super()._observe(moved),
            "achieved_goal": self._achieved(self.telemetry),
            "desired_goal": self._goals.copy(),
        }

    def _info(self) -> Info:
        return super()._info() | {"is_success": self.scorer.ending_names == "goal"}


class StopEnv(TorcsEnv):
    _vector_class = StopVectorEnv
    vector: StopVectorEnv

    def compute_reward(self, achieved: Array, desired: Array, info: object) -> Array:
        return self.vector.compute_reward(achieved, desired, info)

    def compute_terminated(self, achieved: Array, desired: Array, info: object) -> Array:
        return self.vector.compute_terminated(achieved, desired, info)
