"""A whole driver. Race it with `racer evaluate examples/mine.py`."""

from sim_bridge import Telemetry


def drive(state: Telemetry) -> dict[str, float]:
    wanted_speed = min(220, 13 * max(state.ranges[9], 10) ** 0.5 + 20)  # km/h, by the road ahead
    return {
        "steer": 2.5 * state.angle - 0.4 * state.track_pos,
        "accel": (wanted_speed - state.speed_x) / 30,
        "brake": (state.speed_x - wanted_speed) / 50,
        "gear": 1 + max(state.speed_x, 0) // 60,
    }
