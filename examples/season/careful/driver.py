"""A team that hands in a function. It starts gently, keeps to the right, and slows for what lies ahead."""

from sim_bridge import Telemetry

LANE = -0.35  # half widths of the road; negative is right


def drive(state: Telemetry) -> dict[str, float]:
    wanted_speed = min(200, 13 * max(state.ranges[9], 10) ** 0.5 + 30)  # km/h
    if state.opponents[17:19].min() < 10:  # metres to a car straight ahead
        wanted_speed = min(wanted_speed, max(30, state.speed_x - 10))
    return {
        "steer": 2.5 * state.angle - 0.4 * (state.track_pos - LANE),
        "accel": min((wanted_speed - state.speed_x) / 30, 0.3 if state.speed_x < 50 else 1),
        "brake": (state.speed_x - wanted_speed) / 50,
        "gear": 1 + max(state.speed_x, 0) // 60,
    }
