"""The stage that keeps a car from making a mistake twice: where it came to grief, it goes slower on later laps."""

import math
from collections import deque

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.pilots.staged import Board, Stage
from sim_bridge.scr.sectors import CONTACT_DISTANCE
from sim_bridge.scr.telemetry import Telemetry

APPROACH_TICKS = 150  # about 3 s before a mistake
SLOWING = 0.12  # the share of its speed that the car gives up
SLOWING_TICKS = 60  # over which it does so, at the start of the approach
LEAST_LIMIT = 12.0  # m/s
PLACE_LENGTH = 4.0  # metres
NEAR_THE_EDGE = 0.75  # |trackPos|; damage farther in comes from a bump
SKID = 0.2  # sideways speed as a share of the forward one
BLAME_DISTANCE = CONTACT_DISTANCE + 2  # metres; a car this near may have pushed ours, or forced it aside


class SpeedLimits:
    """Learned within one race, by place on the lap."""

    def __init__(self) -> None:
        self._limits: dict[float, float] = {}
        self._approach: deque[tuple[float, float]] = deque(maxlen=APPROACH_TICKS)  # places and speeds
        self._damage = 0.0

    def at(self, state: Telemetry) -> float:
        """In m/s."""
        return self._limits.get(_place(state), math.inf) if self._limits else math.inf

    def follow(self, state: Telemetry, recovering: bool) -> None:
        """Call it on every tick."""
        damage, speed = float(state.damage), float(state.speed_x)  # plain numbers are the quicker by far
        damaged, self._damage = damage > self._damage, damage
        if min(state.opponents.tolist()) < BLAME_DISTANCE:
            self._approach.clear()
        elif recovering or (damaged and abs(state.track_pos) > NEAR_THE_EDGE):
            if len(self._approach) == APPROACH_TICKS:  # or it follows from the last mistake, or from another car
                self._lower_limits()
            self._approach.clear()
        elif abs(float(state.speed_y)) < SKID * speed:  # a skid is the mistake already, and its speeds no guide
            self._approach.append((_place(state), speed / 3.6))

    def _lower_limits(self) -> None:
        for tick, (place, speed) in enumerate(self._approach):
            limit = max(speed * (1 - SLOWING * min(1, tick / SLOWING_TICKS)), LEAST_LIMIT)
            self._limits[place] = min(limit, self._limits.get(place, math.inf))


def _place(state: Telemetry) -> float:
    return float(state.from_start) // PLACE_LENGTH


class CautionStage(Stage):
    def __init__(self, cars: int) -> None:
        self._limits = [SpeedLimits() for _ in range(cars)]

    def start(self, cars: Array) -> None:
        for car in np.flatnonzero(cars).tolist():
            self._limits[car] = SpeedLimits()

    def step(self, board: Board) -> None:
        for car in board.cars:
            state = board.state_of(car)
            self._limits[car].follow(state, board.recovering[car])
            board.speed_limits[car] = min(board.speed_limits[car], self._limits[car].at(state))
