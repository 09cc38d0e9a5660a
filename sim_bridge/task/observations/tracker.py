"""Follows the nearest cars on the map, from SCR's 36 sectors alone.

A sector tells a car's distance well and its bearing only to 10°. So each car is predicted from where it was, and
moved only as far as it takes to lie in its sector; crossing from one sector to the next then tells its place exactly.
A Kalman filter gives its speed along the road. Every array is tracked cars x observing cars.
"""

from typing import NamedTuple

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.road.atlas import wrapped
from sim_bridge.scr.sectors import SECTOR_BEARINGS, SECTOR_WIDTH
from sim_bridge.task.terms.cars import Cars

TRACKED = 5  # cars, the nearest
SIGHT = 160.0  # metres; an empty sector reads 200, give or take the noise
DISTANCE_NOISE = 0.02  # the championship's, as a share of the reading
ACCELERATION = 12.0  # m/s², the spread of a car's
UNKNOWN_SPEED = 25.0  # m/s, the spread for a car that has just appeared
SAME_CAR = 16.0  # the most squared standard deviations between a prediction and its reading
OFF_THE_ROAD = 5.0  # metres; a car further out is on another part of the circuit, or harmless


class Tracks(NamedTuple):
    seen: Array  # 1, or 0 for an empty entry
    along: Array  # metres ahead of the observer, centre to centre
    leftward: Array  # metres from the centre line
    speed: Array  # m/s along the road
    drift: Array  # m/s to the left
    along_variance: Array
    covariance: Array
    speed_variance: Array


TRACKER_MEMORY = 2 + len(Tracks._fields) * TRACKED  # the observer's clock and distance come first


def _predicted(tracks: Tracks, seconds: Array, own_gain: Array) -> Tracks:
    kick = ACCELERATION * seconds
    covariance = tracks.covariance + seconds * tracks.speed_variance
    return Tracks(
        tracks.seen,
        tracks.along + seconds * tracks.speed - own_gain,
        tracks.leftward + seconds * tracks.drift,
        tracks.speed,
        tracks.drift * np.exp(-seconds),
        tracks.along_variance + seconds * (tracks.covariance + covariance) + (kick * seconds / 2) ** 2,
        covariance + kick**2 * seconds / 2,
        tracks.speed_variance + kick**2,
    )


def _nearest_sectors(opponents: Array) -> tuple[Array, Array]:
    """Their distances, and the bearings of their middles, anticlockwise from the nose."""
    sectors = np.argsort(opponents, 1, kind="stable")[:, :TRACKED].T
    distances = np.fmin(opponents[np.arange(len(opponents)), sectors], 2 * SIGHT)  # NaN is no car
    return distances, SECTOR_BEARINGS[sectors]


def _match(cars: Cars, known: Tracks, distances: Array, middles: Array) -> tuple[Tracks, Array]:
    """For each reading, the known car that fits it best, if any is `seen` there, and that car's bearing."""
    x, y, yaw = cars.atlas.pose(cars.telemetry)
    known_x, known_y, _ = cars.atlas.locate(cars.telemetry.from_start + known.along, known.leftward)
    east, north = known_x - x, known_y - y
    turns = wrapped(np.arctan2(north, east) - yaw - middles[:, None])  # readings x known x observers
    readings, slack = distances[:, None], 0.5 + DISTANCE_NOISE * distances[:, None]
    outside = np.maximum(np.abs(turns) - SECTOR_WIDTH / 2, 0) * readings
    too_far = readings - np.sqrt(east * east + north * north)
    misfits = (too_far**2 + outside**2) / (known.along_variance + slack**2) + SAME_CAR * (1 - known.seen)
    best, reading, observer = misfits.argmin(1), np.arange(TRACKED)[:, None], np.arange(len(x))
    matched = misfits[reading, best, observer] < SAME_CAR
    # Without a crossing, the car is ever more likely to be in the sector's middle.
    turn = 0.92 * np.clip(turns[reading, best, observer], -SECTOR_WIDTH / 2, SECTOR_WIDTH / 2)
    return Tracks(matched, *np.array(known[1:])[:, best, observer]), middles + matched * turn


def _onto_road(cars: Cars, distances: Array, bearings: Array, along: Array) -> tuple[Array, Array, Array, Array]:
    """From a guess of `along`: along, leftward, half the road's width, and the line of sight's angle to the road."""
    x, y, yaw = cars.atlas.pose(cars.telemetry)
    x, y = x + distances * np.cos(yaw + bearings), y + distances * np.sin(yaw + bearings)
    for _ in range(3):
        centre_x, centre_y, heading, width = cars.atlas.centre(cars.telemetry.from_start + along)
        east, north, cosine, sine = x - centre_x, y - centre_y, np.cos(heading), np.sin(heading)
        along = along + east * cosine + north * sine
    return along, north * cosine - east * sine, width / 2, yaw + bearings - heading


def _corrected(cars: Cars, known: Tracks, seconds: Array) -> Tracks:
    state = cars.telemetry
    distances, middles = _nearest_sectors(state.opponents)
    prior, bearings = _match(cars, known, distances, middles)
    guess = np.where(prior.seen, prior.along, distances * np.cos(bearings - state.angle))
    along, leftward, half_road, slant = _onto_road(cars, distances, bearings, guess)
    vagueness = distances * SECTOR_WIDTH / 2
    seen = (distances < SIGHT) & (np.abs(leftward) < half_road + OFF_THE_ROAD + vagueness)
    # Within its sector, a car is more likely on the road than beside it.
    leftward = leftward - np.clip(leftward - np.clip(leftward, 1 - half_road, half_road - 1), -vagueness, vagueness)

    noise = (0.1 + DISTANCE_NOISE * distances) ** 2 + (vagueness * np.sin(slant) / 2) ** 2
    total = prior.along_variance + noise
    along_gain, speed_gain = prior.along_variance / total, prior.covariance / total
    along_error, side_error = along - prior.along, leftward - prior.leftward
    followed = Tracks(
        seen,
        prior.along + along_gain * along_error,
        prior.leftward + 0.8 * side_error,
        prior.speed + speed_gain * along_error,
        np.clip(prior.drift + 0.3 * np.exp(-distances / 12) * side_error / seconds, -6, 6),
        (1 - along_gain) * prior.along_variance,
        (1 - along_gain) * prior.covariance,
        prior.speed_variance - speed_gain * prior.covariance,
    )
    zero = np.zeros_like(along)
    new = Tracks(seen, along, leftward, zero + state.speed_x / 3.6, zero, noise, zero, zero + UNKNOWN_SPEED**2)
    return Tracks(*np.where(prior.seen, followed, new) * seen)


def track_cars(cars: Cars, memory: Array) -> Tracks:
    """Call it once per decision. `memory` is a term's, of TRACKER_MEMORY numbers per car."""
    state = cars.telemetry
    seconds = state.lap_time - memory[:, 0]
    seconds = np.clip(np.where(seconds < 0, seconds + state.last_lap_time, seconds), 0.01, 2)
    known = Tracks(*memory[:, 2:].T.reshape(-1, TRACKED, len(memory)))
    tracks = _corrected(cars, _predicted(known, seconds, state.raced - memory[:, 1]), seconds)
    memory[:, 0], memory[:, 1], memory[:, 2:] = state.lap_time, state.raced, np.concatenate(tracks).T
    return tracks
