"""A way out of a standstill, for a driver that knows only what the car's own instruments tell."""

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.pilots.pilot import Mishap
from sim_bridge.pilots.recovery import STUCK_AFTER, WALKING_PACE
from sim_bridge.pilots.staged import Board, Stage
from sim_bridge.scr.telemetry import STEER, make_controls

REVERSING_TIME, STOPPING_TIME = 2.0, 0.6  # seconds
REVERSING_THROTTLE = 0.4


class BackOutStage(Stage):
    """It reverses with the wheel turned the other way, so that the nose goes where the driver wanted it."""

    def __init__(self, cars: int) -> None:
        self._slow_for, self._time_left, self._steering = np.zeros((3, cars))

    def start(self, cars: Array) -> None:
        self._slow_for[cars] = self._time_left[cars] = 0

    def step(self, board: Board) -> None:
        for car in np.flatnonzero(board.free).tolist():
            state = board.state_of(car)
            self._slow_for[car] = self._slow_for[car] + state.tick if abs(state.speed_x) < WALKING_PACE else 0
            self._time_left[car] -= state.tick
            if self._time_left[car] <= 0 and self._slow_for[car] >= STUCK_AFTER:
                self._time_left[car] = REVERSING_TIME + STOPPING_TIME
                board.mishaps[car].append(Mishap(state.copy(), "a standstill"))
            board.recovering[car] = self._time_left[car] > 0
            if board.recovering[car]:
                reversing = make_controls(REVERSING_THROTTLE, gear=-1, steer=-np.sign(self._steering[car]))
                board.take_over(car, reversing if self._time_left[car] > STOPPING_TIME else make_controls(brake=1))
                board.afresh[car], self._slow_for[car] = True, 0

    def after_step(self, board: Board) -> None:
        np.copyto(self._steering, board.controls[:, STEER], where=board.free)

    def status(self, board: Board) -> str:
        return "backing out" if board.recovering[0] else ""
