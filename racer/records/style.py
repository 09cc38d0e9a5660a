"""Measures how a car was driven, beyond its lap times."""

from sim_bridge.arrays import Array
from sim_bridge.scr.telemetry import STEER, Telemetry

LEAST_REVERSAL = 0.05  # of the steer control, whose range is -1 to 1


class DrivingStyle:
    """An observer. It counts from the green light to the end of the last lap."""

    def __init__(self, laps: int) -> None:
        self._laps = laps
        self._seconds = self._seconds_off_road = 0.0
        self._reversals = 0
        self._direction = 0  # in which the wheel is being turned; 0 until it has moved
        self._lowest, self._highest = float("inf"), -float("inf")  # since the last turning point

    def __call__(self, state: Telemetry, controls: Array) -> None:
        if state.counting_down or state.laps >= self._laps:
            return
        self._seconds += float(state.tick)
        if abs(state.track_pos) > 1:
            self._seconds_off_road += float(state.tick)
        self._follow_wheel(float(controls[STEER]))

    def _follow_wheel(self, steer: float) -> None:
        self._lowest, self._highest = min(self._lowest, steer), max(self._highest, steer)
        if self._direction <= 0 and steer - self._lowest > LEAST_REVERSAL:
            direction = 1
        elif self._direction >= 0 and self._highest - steer > LEAST_REVERSAL:
            direction = -1
        else:
            return
        self._reversals += self._direction != 0
        self._direction, self._lowest, self._highest = direction, steer, steer

    @property
    def off_road_share(self) -> float | None:
        """Of the time, with the car's centre beyond the road's edge. None if the race never began."""
        return round(self._seconds_off_road / self._seconds, 4) if self._seconds else None

    @property
    def steering_reversals(self) -> float | None:
        """Per second."""
        return round(self._reversals / self._seconds, 3) if self._seconds else None
