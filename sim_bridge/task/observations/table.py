"""The built-in observation terms. Each gives a row of numbers per car, scaled to about -2 to 2, or a picture."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.road.speed_limits import USUAL_FRICTION
from sim_bridge.task.observations.plan import PLAN_NUMBERS, SPEED_NUMBERS, observe_plan
from sim_bridge.task.observations.threat import observe_threat
from sim_bridge.task.observations.traffic import observe_traffic
from sim_bridge.task.terms.cars import Cars
from sim_bridge.task.terms.declared import term

OBSERVATION_LIMIT = 10.0  # every number is clipped to this size
RANGE_FINDERS = 19
NOISY_ROUGHNESS = 0.08  # half of what the championship's noise gives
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


@term(needs=["ranges"], memory=2 * RANGE_FINDERS)
def observe_jitter(cars: Cars, past: Array) -> Array:
    """Near 0 while the range finders change smoothly, and near 1 while they are noisy."""
    now, last, before_last = observe_ranges(cars), past[:, :RANGE_FINDERS], past[:, RANGE_FINDERS:]
    roughness = np.median(np.abs(now - 2 * last + before_last), 1) * before_last.any(1)
    past[:] = np.concatenate([now, last], 1)
    return np.tanh(np.square(roughness / NOISY_ROUGHNESS))[:, None]


@term(needs=["map"])
def observe_lookahead(cars: Cars) -> Array:
    return cars.atlas.lookahead(cars.telemetry)


@term(needs=["map"])
def observe_terrain(cars: Cars) -> Array:
    return cars.atlas.terrain(cars.telemetry)


@term(needs=["map"])
def observe_limits(cars: Cars) -> Array:
    return cars.atlas.limits(cars.telemetry)


@term(needs=["map"])
def observe_conditions(cars: Cars) -> Array:
    """What differs between tracks and races: the grip here and ahead, whether the map is only a sketch, which tells
    no grip, the road's width and the fuel."""
    here, ahead = cars.road("friction"), cars.road("friction", 60)
    grips = [6 * (friction - USUAL_FRICTION) * (friction > 0) for friction in (here, ahead)]
    fuel = np.nan_to_num(cars.telemetry.fuel / 50 - 1)
    return np.array([*grips, here == 0, (cars.road("width") - 13) / 3, fuel]).T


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
    "jitter": observe_jitter,
    "lookahead": observe_lookahead,
    "terrain": observe_terrain,
    "limits": observe_limits,
    "conditions": observe_conditions,
    "plan": observe_plan,
    "opponents": observe_opponents,
    "traffic": observe_traffic,
    "threat": observe_threat,
    **PICTURE_TERMS,
}


class Mirror(NamedTuple):
    """What a term would give if left and right were swapped."""

    columns: Sequence[int]  # where each number comes from
    negated: Sequence[int] = ()


MIRRORED_TERMS = {
    "motion": Mirror((0, 1, 2, 3, 4, 5, 7, 6, 9, 8, 10, 11, 12), negated=(0, 1, 3, 5, 11)),
    "ranges": Mirror(range(RANGE_FINDERS)[::-1]),
    "jitter": Mirror((0,)),
    "lookahead": Mirror(range(18), negated=range(18)),
    "terrain": Mirror((0, 1, 2, 3, 4, 5, 9, 10, 11, 6, 7, 8), negated=(4, 5)),
    "limits": Mirror((1, 0, 3, 2, 5, 4)),
    "conditions": Mirror(range(5)),
    "plan": Mirror(range(PLAN_NUMBERS), negated=range(SPEED_NUMBERS, PLAN_NUMBERS)),
    "traffic": Mirror((*range(6, -1, -1), *range(13, 6, -1), 17, 18, 19, 14, 15, 16, *range(20, 27)), negated=(21, 26)),
    "threat": Mirror((0, 2, 1, 3)),
}
