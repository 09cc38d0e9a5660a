"""The driver `scripted`: a cautious lap by rules alone."""

import math

from sim_bridge.arrays import Array
from sim_bridge.pilots.recovery import STEER_LOCK, RecoverStage, controls_towards, heading_error
from sim_bridge.pilots.staged import Board, Stage, StagedPilot
from sim_bridge.scr.telemetry import Telemetry


def scripted_controls(state: Telemetry) -> Array:
    """Holds the middle of the road, and slows for as far as it can see."""
    sight = max(0.0, *state.ranges[5:14].tolist())
    grip = 1 - min(0.7, abs(float(state.speed_y)) / 15 + abs(float(state.angle)))
    return controls_towards(state, heading_error(state, 0.25) / STEER_LOCK, max(30.0, 12 * math.sqrt(sight) * grip))


class ScriptedStage(Stage):
    def step(self, board: Board) -> None:
        for car in board.cars:
            if board.free[car]:
                board.take_over(car, scripted_controls(board.state_of(car)))


class ScriptedPilot(StagedPilot):
    def __init__(self, cars: int = 1) -> None:
        super().__init__([RecoverStage(1.0, cars), ScriptedStage()], cars)
