"""The built-in observation terms. Each gives a row of numbers per car, scaled to about -2 to 2, or a picture."""

from collections.abc import Callable

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.task.cars import Cars
from sim_bridge.task.terms import term

OBSERVATION_LIMIT = 10.0  # every number is clipped to this size
STEERING_FROM_END = 2  # `motion` ends with the steering and the pedal


@term(needs=["ranges"])
def observe_classic(cars: Cars) -> Array:
    """The 29 numbers of the DDPG forks of gym_torcs, in their order and scaling."""
    state = cars.telemetry
    speeds = [state.speed_x / 300, state.speed_y / 300, state.speed_z / 300]
    return np.column_stack(
        [state.angle / np.pi, state.ranges / 200, state.track_pos, *speeds, state.wheel_spin / 100, state.rpm / 10000]
    )


def observe_motion(cars: Cars) -> Array:
    state = cars.telemetry
    km_h = state.speed_x
    speed = km_h / 3.6
    front, rear = cars.spec.wheel_radii
    slips = (state.wheel_spin * np.array([front, front, rear, rear])).T - speed
    height = np.tanh(8 * (state.z - 0.3))
    height[np.isnan(height)] = 0  # some servers send none
    columns = [
        3 * state.angle,
        1.5 * state.track_pos,
        (km_h - 150) / 50,
        np.arcsinh(state.speed_y / 12),
        state.speed_z / 20,
        np.arcsinh(2 * cars.angle_rate),
        *np.tanh(4 * (slips / np.maximum(speed, 10))),
        height,
        cars.steering,
        cars.throttle - cars.brake,
    ]
    return np.array(columns).T


@term(needs=["ranges"])
def observe_ranges(cars: Cars) -> Array:
    return np.log(np.maximum(cars.telemetry.ranges, 1) / 30)


@term(needs=["map"])
def observe_lookahead(cars: Cars) -> Array:
    return cars.atlas.lookahead(cars.telemetry)


@term(needs=["map"])
def observe_terrain(cars: Cars) -> Array:
    return cars.atlas.terrain(cars.telemetry)


@term(needs=["map"])
def observe_limits(cars: Cars) -> Array:
    return cars.atlas.limits(cars.telemetry)


def observe_opponents(cars: Cars) -> Array:
    return np.nan_to_num(cars.telemetry.opponents / 200, nan=1)


@term(needs=["map"])
def observe_topdown(cars: Cars) -> Array:
    return cars.atlas.topdown(cars.telemetry)


@term(needs=["camera"])
def observe_camera(cars: Cars) -> Array:
    return cars.picture


PICTURE_TERMS = {"topdown": observe_topdown, "camera": observe_camera}
OBSERVATION_TERMS: dict[str, Callable[[Cars], Array]] = {
    "classic": observe_classic,
    "motion": observe_motion,
    "ranges": observe_ranges,
    "lookahead": observe_lookahead,
    "terrain": observe_terrain,
    "limits": observe_limits,
    "opponents": observe_opponents,
    **PICTURE_TERMS,
}
