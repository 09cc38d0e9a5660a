"""The observation terms that hold the car against the racing line and its speeds."""

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.road.atlas import AIM_TIMES
from sim_bridge.task.terms.cars import Cars
from sim_bridge.task.terms.columns import negated, unchanged
from sim_bridge.task.terms.declared import term

# Indices into AIM_TIMES.
SPEED_TIMES, PLACE_TIMES, TURN_TIMES = np.array([0, 1, 2, 3, 5]), np.array([0, 2, 4]), np.array([0, 1, 2, 3])


def _at_times(name: str, times: Array) -> list[str]:
    return [f"{name}_in_{AIM_TIMES[time]}s" for time in times]


@term(
    needs=["racing_line"],
    columns=unchanged(*_at_times("speed_in_hand", SPEED_TIMES), "fine_speed_in_hand")
    | negated(*_at_times("line", PLACE_TIMES), "nose_error", "course_error", *_at_times("turn", TURN_TIMES)),
)
def observe_plan(cars: Cars) -> Array:
    """The speed in hand, here and ahead. Then, to the left: the line's place, its direction, and how hard it turns."""
    state = cars.telemetry
    leftward, angle, curvature, limit, _ = cars.atlas.ahead(cars.planner, state).transpose(2, 0, 1)
    speed = state.speed_x / 3.6
    in_hand = limit.take(SPEED_TIMES, 0) - speed
    slip_angle = np.arctan2(state.speed_y / 3.6, np.maximum(speed, 5))
    nose_error = angle[0] + state.angle
    return np.concatenate(
        [
            2 * np.tanh(in_hand / 12),
            1.5 * np.tanh(in_hand[:1] / 3),
            2 * np.tanh((leftward.take(PLACE_TIMES, 0) - cars.atlas.leftward(state)) / 4),
            2 * np.tanh([5 * nose_error, 8 * (nose_error - slip_angle)]),
            np.arcsinh(curvature.take(TURN_TIMES, 0) * speed**2 / 10),
        ]
    ).T


def planned_speed(cars: Cars) -> Array:
    """In m/s, where each car is."""
    return cars.atlas.here(cars.planner, cars.telemetry)[:, -1]


@term(needs=["racing_line"], columns=unchanged("speed_over_plan"))
def observe_planned_speed(cars: Cars) -> Array:
    """A critic needs this to foresee the reward `relative_pace`."""
    return 2 * np.tanh(3 * (cars.telemetry.speed_x / 3.6 / planned_speed(cars) - 1))[:, None]
