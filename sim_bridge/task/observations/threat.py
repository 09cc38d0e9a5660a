"""How near the next second would bring the car to another, if both kept on as they are.

A collision is rare and comes by chance, so a critic learns little from it. This forecast warns of it on every step. It
is worked out from the sectors, so the observation term `threat` shows what the reward term costs.
"""

import numpy as np

from sim_bridge.arrays import Array, clipped
from sim_bridge.road.corridor import HALF_LENGTH, HALF_WIDTH
from sim_bridge.task.terms.cars import Cars
from sim_bridge.task.terms.columns import sides_swapped, unchanged
from sim_bridge.task.terms.declared import term
from sim_bridge.task.terms.tracker import NearbyCars

TIMES = np.array([0.2, 0.5, 0.8, 1.2])[:, None, None]  # seconds ahead
LONGEST_DRIFT = 0.7  # seconds; no car keeps moving sideways for longer
SIDE_ROOM, END_ROOM = 1.5, 4.0  # metres between two cars, beyond which there is no threat
BEHIND_SHARE = 0.3  # a car behind has to look out for itself
# What the car might do: keep on, go left, go right or brake. These are its m/s², and the m/s that it adds to the left.
ACCELERATIONS, SWERVES = np.array([[0.0, 0.0, 0.0, -8.0], [0.0, 1.5, -1.5, 0.0]])[..., None, None, None]
KEEPING_ON, ALL_MANOEUVRES = slice(1), slice(None)
METRES_GAINED, METRES_SWERVED = ACCELERATIONS * TIMES**2 / 2, SWERVES * TIMES
DRIFT_TIMES = np.minimum(TIMES, LONGEST_DRIFT)
THREAT_COLUMNS = unchanged("threat") | sides_swapped("going_left", "going_right") | unchanged("braking")


def _threats(nearby: NearbyCars, manoeuvres: slice) -> Array:
    """Manoeuvres x cars: from 0, through 1 where the cars would touch, up to 1.5."""
    # These are manoeuvres x times x other cars x cars.
    along = nearby.along + nearby.relative_speed * TIMES - METRES_GAINED[manoeuvres]
    along = np.where(along * nearby.along < 0, 0, along)  # on its way past, the car is alongside
    sideways = nearby.sideways - METRES_SWERVED[manoeuvres] + nearby.relative_drift * DRIFT_TIMES
    lengthwise = clipped(1 - (np.abs(along) - 2 * HALF_LENGTH) / END_ROOM, 0, 1)
    crosswise = clipped(1 - (np.abs(sideways) - 2 * HALF_WIDTH) / SIDE_ROOM, 0, 1.5)
    weights = nearby.seen * np.where(nearby.along < -2 * HALF_LENGTH, BEHIND_SHARE, 1)
    return (weights * lengthwise * crosswise).max(2).sum(1) / len(TIMES)


@term(needs=["map"], sees_opponents=True, columns=THREAT_COLUMNS)
def observe_threat(cars: Cars) -> Array:
    """The threat, and how it would change by going left, by going right and by braking."""
    nearby = cars.nearby
    if not np.count_nonzero(nearby.seen):
        return np.zeros((len(cars.steering), len(THREAT_COLUMNS)))
    threats = _threats(nearby, ALL_MANOEUVRES)
    now, otherwise = threats[:1], threats[1:]
    return np.concatenate([3 * now, 5 * (otherwise - now)]).T


@term(needs=["map"])
def threat(step: Cars) -> Array:
    nearby = step.nearby
    return _threats(nearby, KEEPING_ON)[0] if np.count_nonzero(nearby.seen) else np.zeros(len(step.steering))
