"""How near the next second would bring the car to another, if both kept on as they are.

A collision is rare and comes by chance, so a critic learns little from it. This forecast warns of it on every step. It
is worked out from the sectors, so the observation term `threat` shows what the reward term costs.
"""

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.road.corridor import HALF_LENGTH, HALF_WIDTH
from sim_bridge.task.observations.tracker import SIGHT, TRACKER_MEMORY, Tracks, track_cars
from sim_bridge.task.terms.cars import Cars
from sim_bridge.task.terms.columns import sides_swapped, unchanged
from sim_bridge.task.terms.declared import term

TIMES = np.array([0.2, 0.5, 0.8, 1.2])[:, None, None]  # seconds ahead
LONGEST_DRIFT = 0.7  # seconds; no car keeps moving sideways for longer
SIDE_ROOM, END_ROOM = 1.5, 4.0  # metres between two cars, beyond which there is no threat
BEHIND_SHARE = 0.3  # a car behind has to look out for itself
# What the car might do: its acceleration in m/s², and the m/s that it adds to the left.
KEEP_ON, GO_LEFT, GO_RIGHT, SLOW_DOWN = (0.0, 0.0), (0.0, 1.5), (0.0, -1.5), (-8.0, 0.0)
THREAT_COLUMNS = unchanged("threat") | sides_swapped("going_left", "going_right") | unchanged("braking")


def _threat(cars: Cars, tracks: Tracks, manoeuvre: tuple[float, float]) -> Array:
    """From 0, through 1 where the cars would touch, up to 1.5."""
    state, (acceleration, swerve) = cars.telemetry, manoeuvre
    cosine, sine = np.cos(state.angle), np.sin(state.angle)
    speed = (state.speed_x * cosine + state.speed_y * sine) / 3.6
    drift = (state.speed_y * cosine - state.speed_x * sine) / 3.6
    along = tracks.along + (tracks.speed - speed) * TIMES - acceleration * TIMES**2 / 2
    along = np.where(along * tracks.along < 0, 0, along)  # on its way past, the car is alongside
    sideways = tracks.leftward - cars.atlas.leftward(state) - swerve * TIMES
    sideways += (tracks.drift - drift) * np.minimum(TIMES, LONGEST_DRIFT)
    lengthwise = np.clip(1 - (np.abs(along) - 2 * HALF_LENGTH) / END_ROOM, 0, 1)
    crosswise = np.clip(1 - (np.abs(sideways) - 2 * HALF_WIDTH) / SIDE_ROOM, 0, 1.5)
    weights = tracks.seen * np.where(tracks.along < -2 * HALF_LENGTH, BEHIND_SHARE, 1)
    return (weights * lengthwise * crosswise).max(1).mean(0)


def _threats(cars: Cars, memory: Array, *manoeuvres: tuple[float, float]) -> Array:
    if not (cars.telemetry.opponents < SIGHT).any():
        memory[:] = 0
        return np.zeros((len(manoeuvres), len(memory)))
    tracks = track_cars(cars, memory)
    return np.array([_threat(cars, tracks, manoeuvre) for manoeuvre in manoeuvres])


@term(needs=["map"], memory=TRACKER_MEMORY, sees_opponents=True, columns=THREAT_COLUMNS)
def observe_threat(cars: Cars, memory: Array) -> Array:
    """The threat, and how it would change by going left, by going right and by braking."""
    now, *otherwise = _threats(cars, memory, KEEP_ON, GO_LEFT, GO_RIGHT, SLOW_DOWN)
    return np.array([3 * now, *5 * (np.array(otherwise) - now)]).T


@term(needs=["map"], memory=TRACKER_MEMORY)
def threat(step: Cars, memory: Array) -> Array:
    return _threats(step, memory, KEEP_ON)[0]
