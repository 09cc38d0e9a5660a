"""The observation terms `traffic`, which tells where other cars leave room, and `attention`. Both are 0 alone."""

import numpy as np

from sim_bridge.arrays import Array, clipped
from sim_bridge.road.corridor import HALF_LENGTH, HALF_WIDTH
from sim_bridge.task.terms.cars import Cars
from sim_bridge.task.terms.columns import negated, order_reversed, sides_swapped, unchanged
from sim_bridge.task.terms.declared import term

LANES = np.array([5.5, 3.2, 1.5, 0.0, -1.5, -3.2, -5.5])[:, None, None]  # metres to the left of our car
REACH_AHEAD, REACH_BEHIND = 50.0, 22.0  # metres within which a car of our own speed gets attention
FADE = 12.0  # the outermost metres of that reach, over which the attention grows
WARNING_TIME = 3.0  # seconds; a slower car ahead gets it this much sooner
TRAFFIC_COLUMNS = (
    order_reversed(*(f"nearness_in_lane_{lane}" for lane in range(len(LANES))))
    | order_reversed(*(f"urgency_in_lane_{lane}" for lane in range(len(LANES))))
    | sides_swapped("left_nearness", "left_lead", "left_approach", "right_nearness", "right_lead", "right_approach")
    | unchanged("ahead_pressure")
    | negated("ahead_side")
    | unchanged("ahead_closing", "ahead_nearness", "ahead_slowness", "behind_nearness")
    | negated("behind_side")
)


def _step_up(values: Array) -> Array:
    """Smoothly from 0 to 1, around 0."""
    return 0.5 + 0.5 * np.tanh(values)


def _of_foremost(weights: Array, *values: Array) -> list[Array]:
    """The largest weight, and that car's values, which fade out with it."""
    foremost = weights.argmax(0), np.arange(weights.shape[1])
    weight = 2 * weights[foremost]
    return [weight, *(weight * own[foremost] for own in values)]


@term(needs=["map"], sees_opponents=True, columns=TRAFFIC_COLUMNS)
def observe_traffic(cars: Cars) -> Array:
    """Per lane, how near a car ahead is, and how soon we would reach it. Then the cars beside us on the left and on
    the right, the most pressing one ahead, and the nearest behind."""
    nearby = cars.nearby
    if not np.count_nonzero(nearby.seen):
        return np.zeros((len(cars.steering), len(TRAFFIC_COLUMNS)))
    closing, drift, sideways = -nearby.relative_speed, nearby.relative_drift, nearby.sideways
    gap = np.maximum(np.abs(nearby.along) - 2 * HALF_LENGTH, 0)

    ahead = nearby.seen * _step_up(nearby.along - 2)
    nearness = np.exp(-gap / 15)
    urgency = np.tanh(np.maximum(closing, 0) / (gap + 2))  # about the inverse of the time to contact
    spread = 1.2 + 0.04 * gap  # of what the sectors tell
    in_lane = ahead * np.exp(-0.5 * ((sideways - LANES) / spread) ** 2)
    lanes = [*2 * (in_lane * nearness).max(1), *3 * (in_lane * urgency).max(1)]

    beside = nearby.seen * np.exp(-gap / 2 - np.maximum(np.abs(sideways) - 2 * HALF_WIDTH, 0) / 2)
    lead = np.tanh(nearby.along / 4)
    left = _of_foremost(beside * _step_up(sideways), lead, np.tanh(drift / -3))
    right = _of_foremost(beside * _step_up(-sideways), lead, np.tanh(drift / 3))

    pressing = ahead * np.maximum(np.exp(-gap / 30), urgency) / (1 + (sideways / (3 * spread)) ** 2)
    side, pace = np.tanh(sideways / 3), np.tanh(closing / 10)
    foremost = _of_foremost(pressing, side, pace, np.exp(-gap / 5), np.tanh(nearby.speed / 15) - 1)
    behind = _of_foremost((nearby.seen - ahead) * nearness, side)
    return np.array([*lanes, *left, *right, *foremost, *behind]).T


@term(needs=["map"], sees_opponents=True, columns=unchanged("attention"))
def observe_attention(cars: Cars) -> Array:
    """From 0 where no other car matters, to 1 where one is near or soon will be."""
    nearby = cars.nearby
    closing = np.maximum(-nearby.relative_speed * np.sign(nearby.along), 0)
    reach = np.where(nearby.along > 0, REACH_AHEAD + WARNING_TIME * closing, REACH_BEHIND + closing)
    return (nearby.seen * clipped((reach - np.abs(nearby.along)) / FADE, 0, 1)).max(0)[:, None]
