"""Measures how a car was driven, beyond its lap times."""

from typing import NamedTuple

import numpy as np

from racer.records.record import Record
from sim_bridge.arrays import Array
from sim_bridge.scr.telemetry import STEER, Telemetry

LEAST_REVERSAL = 0.05  # of the steer control, whose range is -1 to 1


class Style(NamedTuple):
    """From the green light to the car's flag. Both are None if the race never began."""

    off_road_share: float | None  # of the time, with the car's centre beyond the road's edge
    steering_reversals: float | None  # per second


def count_reversals(steering: Array) -> int:
    reversals, direction = 0, 0  # in which the wheel is being turned; 0 until it has moved
    lowest, highest = np.inf, -np.inf  # since the last turning point
    for steer in steering.tolist():
        lowest, highest = min(lowest, steer), max(highest, steer)
        turning_left = direction <= 0 and steer - lowest > LEAST_REVERSAL
        if turning_left or (direction >= 0 and highest - steer > LEAST_REVERSAL):
            reversals += direction != 0
            direction, lowest, highest = 1 if turning_left else -1, steer, steer
    return reversals


def style_of(record: Record, seat: int) -> Style:
    car, ticks = record.cars[seat], record.racing_ticks(seat)
    states = Telemetry(car.states[ticks])
    if not (seconds := float(states.tick.sum(dtype=float))):
        return Style(None, None)
    off_road = float(states.tick[np.abs(states.track_pos) > 1].sum(dtype=float))
    return Style(round(off_road / seconds, 4), round(count_reversals(car.controls[ticks, STEER]) / seconds, 3))
