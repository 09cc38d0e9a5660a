"""The observation terms that need no map: they scale what the car's own sensors tell."""

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.scr.sectors import SECTOR_COUNT, SECTOR_RANGE
from sim_bridge.task.terms.cars import Cars
from sim_bridge.task.terms.columns import PREVIOUS_STEERING, negated, order_reversed, sides_swapped, unchanged
from sim_bridge.task.terms.declared import term

RANGE_FINDERS = 19
NOISY_ROUGHNESS = 0.08  # half of what the championship's noise gives
RANGE_COLUMNS = order_reversed(*(f"range_{index}" for index in range(RANGE_FINDERS)))
WHEELS = ("front_right", "front_left", "rear_right", "rear_left")


@term(
    needs=["ranges"],
    columns=negated("angle")
    | RANGE_COLUMNS
    | negated("track_pos")
    | unchanged("speed_x")
    | negated("speed_y")
    | unchanged("speed_z")
    | sides_swapped(*(f"spin_{wheel}" for wheel in WHEELS))
    | unchanged("rpm"),
)
def observe_classic(cars: Cars) -> Array:
    """The 29 numbers of the DDPG forks of gym_torcs, in their order and scaling."""
    state = cars.telemetry
    speeds = [state.speed_x / 300, state.speed_y / 300, state.speed_z / 300]
    return np.column_stack(
        [state.angle / np.pi, state.ranges / 200, state.track_pos, *speeds, state.wheel_spin / 100, state.rpm / 10000]
    )


def _wheel_slips(cars: Cars) -> Array:
    """Wheels x cars, from -1 where one is locked to 1 where it spins."""
    speed, (front, rear) = cars.telemetry.speed_x / 3.6, cars.spec.wheel_radii
    slips = (cars.telemetry.wheel_spin * np.array([front, front, rear, rear])).T - speed
    return np.tanh(4 * (slips / np.maximum(speed, 10)))


@term(
    columns=negated("angle", "track_pos")
    | unchanged("speed_x")
    | negated("speed_y")
    | unchanged("speed_z")
    | negated("angle_rate")
    | sides_swapped(*(f"slip_{wheel}" for wheel in WHEELS))
    | unchanged("height")
    | negated(PREVIOUS_STEERING)
    | unchanged("previous_pedal")
)
def observe_motion(cars: Cars) -> Array:
    state = cars.telemetry
    height = np.tanh(8 * (state.z - 0.3))
    height[np.isnan(height)] = 0  # some servers send none
    columns = [
        3 * state.angle,
        1.5 * state.track_pos,
        (state.speed_x - 150) / 50,
        np.arcsinh(state.speed_y / 12),
        state.speed_z / 20,
        np.arcsinh(2 * cars.angle_rate),
        *_wheel_slips(cars),
        height,
        cars.steering,
        cars.throttle - cars.brake,
    ]
    return np.array(columns).T


@term(
    columns=unchanged("speed_x")
    | negated("speed_y")
    | unchanged("speed_z")
    | negated("turn_rate")
    | sides_swapped(*(f"slip_{wheel}" for wheel in WHEELS))
    | unchanged("rpm")
    | negated(PREVIOUS_STEERING)
    | unchanged("previous_pedal")
)
def observe_instruments(cars: Cars) -> Array:
    """Only what a real car's own instruments give. In a turn the outer front wheel spins faster than the inner."""
    state = cars.telemetry
    front_right, front_left, *_ = state.wheel_spin.T
    columns = [
        (state.speed_x - 150) / 50,
        np.arcsinh(state.speed_y / 6),
        state.speed_z / 20,
        2 * np.tanh((front_right - front_left) / 4),
        *_wheel_slips(cars),
        state.rpm / 5000 - 1,
        cars.steering,
        cars.throttle - cars.brake,
    ]
    return np.array(columns).T


@term(needs=["ranges"], columns=RANGE_COLUMNS)
def observe_ranges(cars: Cars) -> Array:
    return np.log(np.maximum(cars.telemetry.ranges, 1) / 30)


@term(needs=["ranges"], memory=2 * RANGE_FINDERS, columns=unchanged("jitter"))
def observe_jitter(cars: Cars, past: Array) -> Array:
    """Near 0 while the range finders change smoothly, and near 1 while they are noisy."""
    now, last, before_last = observe_ranges(cars), past[:, :RANGE_FINDERS], past[:, RANGE_FINDERS:]
    roughness = np.median(np.abs(now - 2 * last + before_last), 1) * before_last.any(1)
    past[:] = np.concatenate([now, last], 1)
    return np.tanh(np.square(roughness / NOISY_ROUGHNESS))[:, None]


@term(sees_opponents=True, columns=order_reversed(*(f"sector_{index}" for index in range(SECTOR_COUNT))))
def observe_opponents(cars: Cars) -> Array:
    return np.nan_to_num(cars.telemetry.opponents / SECTOR_RANGE, nan=1)


@term(needs=["camera"], picture=True, sees_opponents=True)
def observe_camera(cars: Cars) -> Array:
    return cars.picture
