"""The way back after a spin, a trip off the road or a standstill, by rules."""

import math
from bisect import bisect_left

import numpy as np

from sim_bridge.arrays import Array, clipped_float
from sim_bridge.pilots.lookout import Lookout, course_past_a_car, is_blocked
from sim_bridge.pilots.pilot import Mishap
from sim_bridge.pilots.staged import Board, Stage
from sim_bridge.scr.telemetry import Telemetry, make_controls
from sim_bridge.task.driving.aids import SHIFT_SPEEDS

STEER_LOCK = 0.366  # radians at full steering
REJOIN_SPEED = 45.0  # km/h
LATE_SHIFT_SPEEDS = (1.25 * SHIFT_SPEEDS).tolist()
LEEWAY = 0.2  # half widths beyond a driver's track limit, before the recovery takes over
LOST_ANGLE = 1.55  # radians; training never lets a car get this far round
WALKING_PACE = 4.0  # km/h
STUCK_AFTER = 2.0  # seconds at a walking pace
BLOCKED_AFTER = 1.2  # the same, before the car tries the other way
QUICK_TRIES = 3  # each further try lasts longer, since gravel needs time where a wall needs room


def heading_error(state: Telemetry, pull: float) -> float:
    """From the car's nose to a course that leads back to the middle of the road; positive to the left."""
    course = float(state.angle) - math.atan(pull * max(-2.0, min(2.0, float(state.track_pos))))
    return math.remainder(course, math.tau)


def controls_towards(state: Telemetry, steer: float, speed: float) -> Array:
    """Forwards at this speed in km/h, without spinning or locking the wheels."""
    now, spin = float(state.speed_x), state.wheel_spin.tolist()
    wheelspin = abs(spin[2] + spin[3] - spin[0] - spin[1]) / max(20.0, spin[0] + spin[1])
    accel = clipped_float((speed - now) / 10, 0, 1) * clipped_float(1.3 - 3 * wheelspin, 0.15, 1)
    brake = 1.0 if now < -2 else clipped_float((now - speed) / 25, 0, 0.5)
    gear = 1 + bisect_left(LATE_SHIFT_SPEEDS, now)
    return make_controls(accel, brake, gear, clipped_float(steer, -1, 1))


class Recovery:
    def __init__(self, track_limit: float) -> None:
        self._track_limit = track_limit
        self.active = False
        self.cause = ""  # of the latest
        self._slow_for = 0.0
        self._reversing_for = -1.0  # negative while going forwards
        self._tries = 0
        self._lookout = Lookout()

    def _trouble(self, angle: float, across: float) -> str:
        if angle >= LOST_ANGLE:
            return "a spin"
        if across >= self._track_limit + LEEWAY:
            return "off the road"
        return "a standstill" if self._slow_for >= STUCK_AFTER else ""

    def controls(self, state: Telemetry) -> Array | None:
        """None while the driver is doing fine, or once the car is back on its way."""
        tick, speed, angle, across = (
            float(state.tick),
            float(state.speed_x),
            abs(float(state.angle)),
            abs(float(state.track_pos)),
        )
        self._slow_for = self._slow_for + tick if abs(speed) < WALKING_PACE else 0.0
        if not self.active:
            if not (cause := self._trouble(angle, across)):
                return None
            self.cause = cause
            self.active, self._reversing_for = True, -1.0
            self._tries, self._lookout = 0, Lookout()
        self._lookout.follow(state)
        if across < 0.7 and angle < 0.35 and speed > 20 and abs(float(state.speed_y)) < 8:
            self.active = False
            return None
        going_with_the_road = angle < 0.5 and across < 1 and speed > 10
        if not going_with_the_road and self._lookout.must_wait(state):
            self._slow_for = 0.0
            return make_controls(brake=1)
        way_round = course_past_a_car(state) if angle < LOST_ANGLE and across < 1 else None
        error = heading_error(state, 0.6) if way_round is None else way_round
        blocked = self._slow_for > BLOCKED_AFTER * max(1, self._tries - QUICK_TRIES + 1)
        self._tries += blocked
        if self._reversing_for >= 0:
            self._reversing_for += tick
            if blocked or self._reversing_for > 5 or (self._reversing_for > 1.2 and abs(error) < 0.4):
                self._reversing_for, self._slow_for = -1.0, 0.0
        elif blocked:
            self._reversing_for = self._slow_for = 0.0
        if is_blocked(state, reversing=self._reversing_for >= 0) and not going_with_the_road:
            return make_controls(brake=1)  # and soon it tries the other way
        if self._reversing_for >= 0:
            return make_controls(0.45 * (speed > -15), float(speed > 2), -1, clipped_float(-2 * error, -1, 1))
        return controls_towards(state, error / STEER_LOCK, REJOIN_SPEED if abs(error) < 0.5 else 20)


class RecoverStage(Stage):
    """Takes over each car that the later stages have lost."""

    def __init__(self, track_limit: float, cars: int) -> None:
        self._track_limit = track_limit
        self._recoveries = [Recovery(track_limit) for _ in range(cars)]

    def start(self, cars: Array) -> None:
        for car in np.flatnonzero(cars).tolist():
            self._recoveries[car] = Recovery(self._track_limit)

    def step(self, board: Board) -> None:
        for car in board.cars:
            if not board.free[car]:
                continue
            recovery, state = self._recoveries[car], board.state_of(car)
            controls = recovery.controls(state)
            if controls is not None:
                if not board.recovering[car]:
                    board.mishaps[car].append(Mishap(state.copy(), recovery.cause))
                board.take_over(car, controls)
                board.afresh[car] = True
            board.recovering[car] = controls is not None

    def status(self, board: Board) -> str:
        return "recovering" if board.recovering[0] else ""
