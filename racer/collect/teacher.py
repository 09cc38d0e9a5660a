"""A driver with a map, which rides along in the student's cars and says what it would do."""

import numpy as np

from racer.drivers.driver import Driver
from racer.policies.protocol import State
from racer.policies.shapes import FrameStack, flatten
from sim_bridge.arrays import Array
from sim_bridge.envs.vector import TorcsVectorEnv
from sim_bridge.errors import RacerError
from sim_bridge.road.learned_maps import map_to_drive_by
from sim_bridge.road.native_atlas import quickest_atlas
from sim_bridge.task.driving.cockpit import Cockpit

SENSED_NEEDS = {"ranges", "camera"}  # an environment reads the range finders only for one of these


class Teacher:
    def __init__(self, driver: Driver, env: TorcsVectorEnv, share: float, random: np.random.Generator) -> None:
        """`share` is that of the run in which it drives some of the episodes itself."""
        self._env, self._share, self._random = env, share, random
        maps = {own: map_to_drive_by(driver.maps, own) for own in dict.fromkeys(env.maps)}
        atlas = quickest_atlas([maps[own] for own in env.maps])
        self._cockpit = Cockpit(driver.interface, env.car_spec, atlas, env.num_envs)
        self._check(driver)
        self._policy = driver.policy  # never a specialist, which leaves no margin for a student's errors
        self._state: State = None
        self._stack = FrameStack(driver.policy.shapes, env.num_envs)
        self.driving = np.zeros(env.num_envs, bool)  # the cars whose present episode it drives

    def _check(self, driver: Driver) -> None:
        student, needs = self._env.cockpit, self._cockpit.needs
        if "map" not in needs or "camera" in needs:
            raise RacerError(
                f"{driver.name} does not drive by a map, so it cannot teach. Name another learner.teacher."
            )
        if driver.interface.actions != student.interface.actions:
            raise RacerError(f"{driver.name} teaches the actions {driver.interface.actions}. Set interface.actions so.")
        if "ranges" in needs and not (
            SENSED_NEEDS & student.needs and driver.interface.angles == student.interface.angles
        ):
            raise RacerError(f"{driver.name} reads range finders that the student's car lacks. Name another teacher.")

    def label(self, starts: Array, progress: float) -> Array:
        """Its actions for the cars as they are now. Call it once for each step."""
        env, cockpit = self._env, self._cockpit
        if starts.any():
            cockpit.reset(starts, env.telemetry)
            self.driving[starts] = self._share * self._random.random(np.count_nonzero(starts)) > progress
        cockpit.wished = env.cockpit.wished.copy()
        cockpit.advance_period(~starts, env.engines.periods["angle_rate"])
        frames = flatten(cockpit.observe(env.telemetry))
        self._stack.push(frames)
        inputs = self._stack.restart(starts, frames)
        labels, self._state = self._policy.act(inputs, self._state, starts)
        return labels.clip(-1, 1)
