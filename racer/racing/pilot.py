"""Drivers at work: functions from SCR telemetry to SCR controls, called once a tick."""

import numpy as np

from racer.policies.network import NetworkPolicy
from racer.policies.shapes import FrameStack, flatten
from racer.racing.recovery import Recovery, scripted_controls
from sim_bridge.arrays import Array
from sim_bridge.scr.telemetry import COUNTDOWN_CONTROLS, Telemetry
from sim_bridge.task.car import CarSpec
from sim_bridge.task.cockpit import Cockpit
from sim_bridge.task.interface import NARROW_ANGLES, Interface
from sim_bridge.task.track_map import TrackMap

ONE_CAR = np.ones(1, bool)


class Pilot:
    """The scripted driver, and the frame for the others: the countdown, then driving with recovery."""

    angles: tuple[float, ...] = NARROW_ANGLES
    wants_picture = False  # on its next call

    def __init__(self, track_limit: float = 1.0) -> None:
        self.recovery = Recovery(track_limit)

    def drive(self, state: Telemetry, afresh: bool) -> Array:
        return scripted_controls(state)

    def __call__(self, state: Telemetry) -> Array:
        if state.counting_down:
            return COUNTDOWN_CONTROLS
        was_recovering = self.recovery.active
        controls = self.recovery.controls(state)
        return self.drive(state, was_recovering) if controls is None else controls


class LearnedPilot(Pilot):
    def __init__(
        self, policy: NetworkPolicy, interface: Interface, car: CarSpec, track: TrackMap | None, track_limit: float
    ) -> None:
        super().__init__(track_limit)
        self.policy, self.interface, self.track, self.angles = policy, interface, track, interface.angles
        self._cockpit = Cockpit(interface, car, [track] if track else [], 1)
        self._stack = FrameStack(policy.shapes, 1)
        self.wants_picture = "camera" in interface.observation
        self.decision: tuple[Array, Array] | None = None  # the latest observation and action
        self.noise = np.zeros(policy.shapes.actions, np.float32)
        if not self.wants_picture:
            self._cockpit.observe(Telemetry.blank(1))  # builds the map's tables before any server is waiting

    def explore(self, action: Array) -> Array:
        return action

    def drive(self, state: Telemetry, afresh: bool) -> Array:
        cockpit, telemetry = self._cockpit, Telemetry(state.data[None], state.extra)
        if afresh := afresh or self.decision is None:
            cockpit.reset(ONE_CAR, telemetry)
        if afresh or not cockpit.advance(ONE_CAR, telemetry)[0]:
            frame = flatten(cockpit.observe(telemetry))
            observation = self._stack.restart(ONE_CAR, frame) if afresh else self._stack.push(frame)
            intended = self.policy.actions(observation)
            action = self.explore(intended)
            self.decision, self.noise = (observation, action), (action - intended)[0]
            cockpit.command(self.policy.shapes.to_env(action))
        return cockpit.controls(telemetry)[0]
