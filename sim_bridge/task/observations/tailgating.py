"""Whether the car could still stop, if the one in front braked now. `threat` assumes that no car brakes.

Robots brake much earlier than a trained driver, and running into them there is the commonest collision.
"""

import numpy as np

from sim_bridge.arrays import Array, clipped
from sim_bridge.road.corridor import HALF_LENGTH, HALF_WIDTH
from sim_bridge.task.terms.cars import Cars
from sim_bridge.task.terms.columns import unchanged
from sim_bridge.task.terms.declared import term

LEAST_GAP = 1.5  # metres
REACTION_TIME = 0.1  # seconds
HARD_BRAKING = 0.65  # of the planned grip, which both cars use when they brake hard
LANE_EDGE = 1.5  # metres beside our car, over which another ceases to be in its way


@term(needs=["map"])
def tailgating(step: Cars) -> Array:
    """The share of a safe gap that is missing, from 0 to 1."""
    nearby = step.nearby
    own_speed = nearby.speed - nearby.relative_speed
    their_speed = np.maximum(nearby.speed, 0)
    braking = HARD_BRAKING * step.planner.grip_at((own_speed + their_speed) / 2)
    braking_distance = (own_speed**2 - their_speed**2) / (2 * braking)
    safe_gap = LEAST_GAP + np.maximum(REACTION_TIME * own_speed + braking_distance, 0)
    missing = clipped(1 - (nearby.along - 2 * HALF_LENGTH) / safe_gap, 0, 1)
    in_the_way = clipped(1 - (np.abs(nearby.sideways) - 2 * HALF_WIDTH) / LANE_EDGE, 0, 1) * (
        nearby.along > HALF_LENGTH
    )
    return (nearby.seen * in_the_way * missing).max(0)


@term(needs=["map"], sees_opponents=True, columns=unchanged("tailgating"))
def observe_tailgating(cars: Cars) -> Array:
    return 3 * tailgating(cars)[:, None]
