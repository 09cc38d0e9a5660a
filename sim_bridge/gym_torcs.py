"""A drop-in for the TorcsEnv class of gym_torcs and its DDPG forks, on stock TORCS."""

from collections import namedtuple
from typing import Any

import numpy as np
from gymnasium import spaces

from sim_bridge.env import TorcsEnv as GymnasiumEnv
from sim_bridge.errors import RacerError
from sim_bridge.task.interface import NO_AIDS
from sim_bridge.telemetry import Array

_FIELDS = [
    "focus",
    "speedX",
    "speedY",
    "speedZ",
    "angle",
    "damage",
    "opponents",
    "rpm",
    "track",
    "trackPos",
    "wheelSpinVel",
]
Observation = namedtuple("Observation", _FIELDS)  # type: ignore[misc]
VisionObservation = namedtuple("VisionObservation", [*_FIELDS, "img"])  # type: ignore[misc]

_CLASSIC: dict[str, Any] = {
    "transport": "udp",
    "control_period": 0.2,
    "actions": "throttle-brake",
    **NO_AIDS,
    "reward": "classic",
    "damage_limit": float("inf"),  # damage costs a reward of -1, but does not end the episode
    "end_on_foul": False,
    "time_limit": float("inf"),
    "stall_time": float("inf"),  # the class judges stalls itself, by its own attributes
}


class TorcsEnv:
    """Further keyword arguments, such as track and connect, are those of sim_bridge/Torcs-v0."""

    terminal_judge_start = 100  # steps before a slow car counts as stalled
    termination_limit_progress = 5  # km/h along the road
    default_speed = 50  # km/h that the car holds when the agent has no throttle

    def __init__(
        self, vision: bool = False, throttle: bool = False, gear_change: bool = False, **settings: Any
    ) -> None:
        self.vision, self.throttle, self.gear_change = vision, throttle, gear_change
        self._env = GymnasiumEnv(
            **{**_CLASSIC, "observation": ("classic", "camera") if vision else ("classic",), **settings}
        )
        self.action_space = spaces.Box(-1.0, 1.0, (1 + throttle + gear_change,))
        self.observation_space = self._env.observation_space
        self.observation: Any = None
        self.time_step = 0

    def _observe(self) -> Any:
        state = self._env.telemetry
        speeds = (state.speed_x / 300, state.speed_y / 300, state.speed_z / 300)
        values = (
            state.focus / 200,
            *speeds,
            state.angle / np.pi,
            state.damage,
            state.opponents / 200,
            state.rpm / 10000,
            state.ranges / 200,
        )
        numbers = [np.array(value, np.float32) for value in (*values, state.track_pos, state.wheel_spin)]
        if self.vision:  # one plane per colour, rows from the bottom up, as gym_torcs gives it
            planes = np.reshape(state.extra["img"], (64, 64, 3)).transpose(2, 0, 1)
            self.observation = VisionObservation._make([*numbers, planes.astype(np.uint8)])
        else:
            self.observation = Observation(*numbers)
        return self.observation

    def reset(self, relaunch: bool = False) -> Any:
        self._env.reset(options={"relaunch": relaunch})
        self.time_step = 0
        return self._observe()

    def step(self, u: Any) -> tuple[Any, float, bool, dict[str, Any]]:
        """Steering; then throttle and, optionally, brake, if `throttle`; then the gear, if `gear_change`."""
        values: Array = np.asarray(u, float).ravel()
        needed = 1 + self.throttle + self.gear_change
        if not needed <= len(values) <= needed + self.throttle:
            raise RacerError(
                f"The action has {len(values)} values, but must have "
                f"{needed}{' or, with a brake, one more' * self.throttle}."
            )
        if self.gear_change:
            self._env.vector.cockpit.manual_gear, values = np.nan_to_num(values[-1:]).astype(int), values[:-1]
        if not self.throttle:
            target = self.default_speed * (1 - abs(values[0]))
            values = np.append(values, np.clip(0.2 + (max(target, 15) - self._env.telemetry.speed_x) / 20, 0, 0.6))
        _, reward, terminated, truncated, _ = self._env.step(np.pad(values, (0, 3 - len(values))))
        state = self._env.telemetry
        stalled = (
            self.time_step > self.terminal_judge_start
            and state.speed_x * np.cos(state.angle) < self.termination_limit_progress
        )
        self.time_step += 1
        return self._observe(), reward, bool(terminated or truncated or stalled), {}

    def get_obs(self) -> Any:
        return self.observation

    def reset_torcs(self) -> None:
        self.reset(relaunch=True)

    def end(self) -> None:
        self._env.close()

    close = end
