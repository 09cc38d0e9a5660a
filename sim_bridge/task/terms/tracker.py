"""Follows the nearest cars on the map, from SCR's 36 sectors alone.

A sector tells a car's distance well and its bearing only to 10°. So each car is predicted from where it was, and
moved only as far as it takes to lie in its sector; crossing from one sector to the next then tells its place exactly.
A Kalman filter gives its speed along the road. Every array is tracked cars x observing cars.
"""

from typing import NamedTuple

import numpy as np

from sim_bridge.arrays import Array, clipped
from sim_bridge.road.atlas import Atlas, wrapped
from sim_bridge.scr.sectors import DISTANCE_NOISE, SECTOR_BEARINGS, SECTOR_RANGE, SECTOR_WIDTH
from sim_bridge.scr.telemetry import Telemetry

TRACKED = 5  # cars, the nearest
SIGHT = 160.0  # metres; an empty sector reads 200, give or take the noise
ACCELERATION = 12.0  # m/s², the spread of a car's
UNKNOWN_SPEED = 25.0  # m/s, the spread for a car that has just appeared
SAME_CAR = 16.0  # the most squared standard deviations between a prediction and its reading
OFF_THE_ROAD = 5.0  # metres; a car further out is on another part of the circuit, or harmless


class NearbyCars(NamedTuple):
    """The other cars as the observer meets them. Only entries that are `seen` have a meaning."""

    seen: Array  # 1, or 0 for an empty entry
    along: Array  # metres ahead of the observer, centre to centre
    sideways: Array  # metres to its left, across the road
    speed: Array  # m/s along the road
    relative_speed: Array  # m/s by which the car is quicker than the observer
    relative_drift: Array  # m/s by which it moves further to the left


class Estimates(NamedTuple):
    """What the filter remembers."""

    seen: Array
    along: Array  # metres ahead by the centre line
    leftward: Array  # metres from the centre line
    speed: Array
    drift: Array  # m/s to the left
    along_variance: Array
    covariance: Array
    speed_variance: Array


class _Observer(NamedTuple):
    atlas: Atlas
    state: Telemetry
    x: Array
    y: Array
    yaw: Array


def _seconds_since(clock: Array, own_gain: Array, state: Telemetry) -> Array:
    """The lap clock starts again at the line. A car that began in mid-lap gets no lap time there, so its pace tells."""
    seconds = state.lap_time - clock
    if np.count_nonzero(restarted := seconds < 0):
        by_pace = own_gain / np.maximum(state.speed_x / 3.6, 1)
        across_the_line = np.where(state.last_lap_time > 0, seconds + state.last_lap_time, by_pace)
        seconds = np.where(restarted, across_the_line, seconds)
    return clipped(seconds, 0.01, 2)


def _stretch(atlas: Atlas, from_start: Array, leftward: Array) -> Array:
    """Metres of a lane per metre of the centre line, which is less than 1 on the inside of a bend."""
    return clipped(1 - atlas.road("curvature", from_start) * leftward, 0.4, 2)


def _predicted(known: Estimates, atlas: Atlas, state: Telemetry, seconds: Array, own_gain: Array) -> Estimates:
    kick, way = ACCELERATION * seconds, seconds * known.speed
    halfway = state.from_start - own_gain + known.along + way / 2
    covariance = known.covariance + seconds * known.speed_variance
    return Estimates(
        known.seen,
        known.along + way / _stretch(atlas, halfway, known.leftward) - own_gain,
        known.leftward + seconds * known.drift,
        known.speed,
        known.drift * np.exp(-seconds),
        known.along_variance + seconds * (known.covariance + covariance) + (kick * seconds / 2) ** 2,
        covariance + kick**2 * seconds / 2,
        known.speed_variance + kick**2,
    )


def _nearest_sectors(opponents: Array) -> tuple[Array, Array]:
    """Their distances, and the bearings of their middles."""
    sectors = opponents.argsort(1, kind="stable")[:, :TRACKED].T
    distances = np.fmin(opponents[np.arange(len(opponents)), sectors], 2 * SIGHT)  # NaN is no car
    return distances, SECTOR_BEARINGS[sectors]


def _match(observer: _Observer, known: Estimates, distances: Array, middles: Array) -> tuple[Estimates, Array]:
    """For each reading, the known car that fits it best, if any is `seen` there, and that car's bearing."""
    known_x, known_y, _ = observer.atlas.locate(observer.state.from_start + known.along, known.leftward)
    east, north = known_x - observer.x, known_y - observer.y
    turns = wrapped(np.arctan2(north, east) - observer.yaw - middles[:, None])  # readings x known x observers
    readings = distances[:, None]
    slack = 0.5 + DISTANCE_NOISE * readings
    outside = np.maximum(np.abs(turns) - SECTOR_WIDTH / 2, 0) * readings
    too_far = readings - np.sqrt(east * east + north * north)
    misfits = (too_far**2 + outside**2) / (known.along_variance + slack**2) + SAME_CAR * (1 - known.seen)
    best, reading, column = misfits.argmin(1), np.arange(TRACKED)[:, None], np.arange(len(observer.x))
    matched = misfits[reading, best, column] < SAME_CAR
    # Without a crossing, the car is ever more likely to be in the sector's middle.
    turn = 0.92 * clipped(turns[reading, best, column], -SECTOR_WIDTH / 2, SECTOR_WIDTH / 2)
    return Estimates(matched, *np.array(known[1:])[:, best, column]), middles + matched * turn


def _onto_road(
    observer: _Observer, distances: Array, bearings: Array, along: Array
) -> tuple[Array, Array, Array, Array]:
    """From a guess of `along`: along, leftward, half the road's width, and the line of sight's angle to the road."""
    direction, from_start = observer.yaw + bearings, observer.state.from_start
    x, y = observer.x + distances * np.cos(direction), observer.y + distances * np.sin(direction)
    for _ in range(3):
        centre_x, centre_y, heading, width = observer.atlas.centre(from_start + along)
        east, north, cosine, sine = x - centre_x, y - centre_y, np.cos(heading), np.sin(heading)
        along = along + east * cosine + north * sine
    return along, north * cosine - east * sine, width / 2, direction - heading


def _corrected(observer: _Observer, known: Estimates, seconds: Array) -> Array:
    """The fields of the new Estimates, as one array."""
    state = observer.state
    distances, middles = _nearest_sectors(state.opponents)
    prior, bearings = _match(observer, known, distances, middles)
    guess = np.where(prior.seen, prior.along, distances * np.cos(bearings - state.angle))
    along, leftward, half_road, slant = _onto_road(observer, distances, bearings, guess)
    vagueness = distances * SECTOR_WIDTH / 2
    seen = (distances < SIGHT) & (np.abs(leftward) < half_road + OFF_THE_ROAD + vagueness)
    # Within its sector, a car is more likely on the road than beside it.
    leftward = leftward - clipped(leftward - clipped(leftward, 1 - half_road, half_road - 1), -vagueness, vagueness)

    is_noisy = ~(state.opponents == SECTOR_RANGE).any(1)  # noise also moves the readings of empty sectors
    noise = (0.05 + DISTANCE_NOISE * distances * is_noisy) ** 2 + (vagueness * np.sin(slant) / 2) ** 2
    total = prior.along_variance + noise
    along_gain, speed_gain = prior.along_variance / total, prior.covariance / total
    along_error, side_error = along - prior.along, leftward - prior.leftward
    followed = Estimates(
        seen,
        prior.along + along_gain * along_error,
        prior.leftward + 0.8 * side_error,
        prior.speed + speed_gain * along_error,
        clipped(prior.drift + 0.55 * np.exp(-distances / 20) * side_error / seconds, -10, 10),
        (1 - along_gain) * prior.along_variance,
        (1 - along_gain) * prior.covariance,
        prior.speed_variance - speed_gain * prior.covariance,
    )
    zero = np.zeros(along.shape)
    new = Estimates(seen, along, leftward, zero + state.speed_x / 3.6, zero, noise, zero, zero + UNKNOWN_SPEED**2)
    return np.where(prior.seen, followed, new) * seen


def _as_met(known: Estimates, atlas: Atlas, state: Telemetry) -> NearbyCars:
    speed_x, speed_y, cosine, sine = state.speed_x, state.speed_y, np.cos(state.angle), np.sin(state.angle)
    own_speed, own_drift = (speed_x * cosine + speed_y * sine) / 3.6, (speed_y * cosine - speed_x * sine) / 3.6
    sideways = known.leftward - atlas.leftward(state)
    along = known.along * _stretch(atlas, state.from_start + known.along / 2, known.leftward - sideways / 2)
    return NearbyCars(known.seen, along, sideways, known.speed, known.speed - own_speed, known.drift - own_drift)


class Tracker:
    """It works only when it is asked, and only once for each move, however many terms ask."""

    def __init__(self, cars: int) -> None:
        self._estimates = np.zeros((len(Estimates._fields), TRACKED, cars))
        self._clock, self._raced = np.zeros(cars), np.zeros(cars)  # each observer's, when it last saw a car
        self._has_followed = False  # until then there is nothing to forget
        self._due = np.zeros(cars, bool)  # the observers that have moved since they were last followed
        self._nearby = NearbyCars(*np.zeros((len(NearbyCars._fields), TRACKED, cars)))

    def reset(self, cars: Array) -> None:
        if self._has_followed:
            self._estimates = np.where(cars, 0, self._estimates)
            self._nearby = self._nearby._replace(seen=self._estimates[0])

    def note_move(self, cars: Array) -> None:
        self._due |= cars

    def nearby(self, state: Telemetry, atlas: Atlas) -> NearbyCars:
        if np.count_nonzero(self._due):
            self._follow(atlas, state)
            self._due[:] = False
        return self._nearby

    def _follow(self, atlas: Atlas, state: Telemetry) -> None:
        due = self._due
        if not np.count_nonzero(state.opponents[due] < SIGHT):
            if np.count_nonzero(self._nearby.seen):
                self.reset(due)
            return
        self._has_followed = True
        own_gain = state.raced - self._raced
        seconds = _seconds_since(self._clock, own_gain, state)
        known = _predicted(Estimates(*self._estimates), atlas, state, seconds, own_gain)
        corrected = _corrected(_Observer(atlas, state, *atlas.pose(state)), known, seconds)
        self._estimates = np.where(due, corrected, self._estimates)
        np.copyto(self._clock, state.lap_time, where=due)
        np.copyto(self._raced, state.raced, where=due)
        self._nearby = _as_met(Estimates(*self._estimates), atlas, state)
