"""Ghosts: cars that follow the robots' recorded laps, at other paces and beside their lines. They cost no physics,
push nobody and give no slipstream. Each car has its own, which show in its opponent sensors."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.road.atlas import Atlas
from sim_bridge.road.corridor import HALF_LENGTH, HALF_WIDTH
from sim_bridge.scr.sectors import SECTOR_COUNT, SECTOR_RANGE, sector_of
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.terms.step import Encounters
from sim_bridge.traffic.encounters import Others, metres_passed, room_to

ABSENT = 1e6  # metres ahead
LEFT_BEHIND, GOT_AWAY = -45.0, 220.0  # metres, beyond which a ghost comes back as another
EMPTY_SHARE = 0.12  # of the episodes
STOPPED_SHARE, SLOW_SHARE, QUICK_SHARE = 0.05, 0.05, 0.1  # of the ghosts
YIELDING_SHARE = 0.6  # of the ghosts, which do not steer into a car beside them
BRAKING = 7.0  # m/s²; a ghost appears only where the car could stop behind it at this rate
LONGEST_REWIND = 3.3  # seconds


class _State(NamedTuple):
    """Ghosts x cars, or one ghost's numbers."""

    along: Array  # metres ahead of the car
    leftward: Array  # metres from the centre line
    speed: Array  # m/s along the road
    angle: Array  # rad to the left of the road's heading
    lap: Array  # the first row of its recording
    pace: Array  # as a share of the recorded speed
    launch: Array  # m/s² from rest
    yields: Array
    offset: Array  # metres to the left of the recorded line
    wanted_offset: Array
    next_move: Array  # seconds until it wants another offset


class Ghosts:
    def __init__(self, count: int, laps: Sequence[Array], atlas: Atlas, lap_lengths: Array, period: float) -> None:
        """`laps` has each car's recordings, from robot_laps."""
        cars, distinct = len(laps), {id(own): own for own in laps}
        first_rows = dict(zip(distinct, np.cumsum([0, *(own[..., 0].size for own in distinct.values())]), strict=False))
        self._recorded = np.concatenate([own.reshape(-1, 2) for own in distinct.values()]).astype(float)
        self._laps = [first_rows[id(own)] + own.shape[1] * np.arange(len(own)) for own in laps]
        self._rows = np.array([own.shape[1] for own in laps])
        self._rows_per_metre, self._atlas = self._rows / lap_lengths, atlas
        self._numbers = np.zeros((len(_State._fields), count, cars))
        self._state = _State(*self._numbers)
        self._state.along[:] = ABSENT
        # For retries: the latest steps' numbers, and how far each car had come by then.
        self._past = np.zeros((math.ceil(LONGEST_REWIND / period) + 1, *self._numbers.shape))
        self._past_raced, self._now = np.full((len(self._past), cars), np.inf), 0

    def _recording(self, lap: Array, from_start: Array, cars: int | slice = slice(None)) -> Array:
        """The recorded speed and leftward."""
        rows = (from_start * self._rows_per_metre[cars]).astype(int) % self._rows[cars]
        return np.moveaxis(self._recorded[lap.astype(int) + rows], -1, 0)

    def _new_ghost(self, car: int, state: Telemetry, random: np.random.Generator, along: float) -> _State:
        """At about this distance, or as much further ahead as the car needs to brake for it."""
        kind, how, launch, yields, offset, angle = random.random(6)
        pace = 1.03 - 0.25 * how**2
        if kind < STOPPED_SHARE + SLOW_SHARE and along > 0:
            pace = 0.0 if kind < STOPPED_SHARE else 0.25 + 0.5 * how
        elif kind > 1 - QUICK_SHARE:
            pace = 1.03 + 0.09 * how
        lap, own_speed = random.choice(self._laps[car]), state.speed_x[car] / 3.6
        speed_here = pace * self._recording(lap, state.from_start[car] + along, car)[0]
        if along > 0:
            along += max(own_speed - speed_here, 0) * 0.5 + max(own_speed**2 - speed_here**2, 0) / (4 * BRAKING)
            along = min(along, GOT_AWAY - 1) if pace else along + own_speed**2 / (4 * BRAKING)
        speed, leftward = self._recording(lap, state.from_start[car] + along, car)
        offset = (offset - 0.5) * (4 if pace else 16)
        # It is no quicker than a car that has only just got going, so that it does not vanish at once.
        speed = min(pace * speed, own_speed + max(along, 0) / 4)
        numbers = (along, leftward + offset, speed, 0 if pace else math.tau * angle, lap, pace, 5 + 7 * launch)
        return _State(*np.array([*numbers, yields < YIELDING_SHARE, offset, offset, 0]))

    def _line_up(self, car: int, state: Telemetry, random: np.random.Generator, on_grid: bool) -> None:
        count = self._numbers.shape[1]
        present = 0 if random.random() < EMPTY_SHARE else count if on_grid else random.integers(1, count + 1)
        self._state.along[:, car] = ABSENT
        front = back = 0.0
        spacing, own_side = random.uniform(6, 12), self._atlas.leftward(state)[car]
        for ghost in range(present):
            gap = spacing if on_grid else 7 + random.exponential(16)
            if random.random() < 0.85:
                along = front = front + gap
            else:
                along = back = back - gap
            self._numbers[:, ghost, car] = self._new_ghost(car, state, random, along)
            if on_grid:  # in two columns
                leftward = own_side * (-1) ** round(along / spacing)
                line = self._recording(self._state.lap[ghost, car], state.from_start[car] + along, car)[1]
                self._state.along[ghost, car], self._state.speed[ghost, car] = along, 0
                self._state.leftward[ghost, car], self._state.offset[ghost, car] = leftward, leftward - line
                self._state.angle[ghost, car] = 0

    def start(self, car: int, state: Telemetry, random: np.random.Generator, on_grid: bool) -> None:
        self._line_up(car, state, random, on_grid)
        self._past_raced[:, car] = np.inf
        self._past[self._now, ..., car], self._past_raced[self._now, car] = self._numbers[..., car], state.raced[car]

    def rewind(self, car: int, state: Telemetry) -> None:
        """To the step at which the car was where it now is again."""
        step = np.abs(self._past_raced[:, car] - state.raced[car]).argmin()
        self._numbers[..., car] = self._past[step, ..., car]
        self._state.along[:, car] += self._past_raced[step, car] - state.raced[car]
        self._past_raced[:, car] = np.inf
        self._past[self._now, ..., car], self._past_raced[self._now, car] = self._numbers[..., car], state.raced[car]

    def _move(self, state: Telemetry, own_gain: Array, seconds: Array) -> None:
        ghosts, from_start = self._state, state.from_start - own_gain + self._state.along
        own_speed = own_gain / np.maximum(seconds, 1e-3)
        recorded_speed, line = self._recording(ghosts.lap, from_start + ghosts.speed * seconds)
        speed = np.minimum(ghosts.pace * recorded_speed, ghosts.speed + ghosts.launch * seconds)
        to_car = self._atlas.leftward(state) - ghosts.leftward
        # Like a robot, a ghost does not run into the car in front.
        following = (ghosts.along < -2 * HALF_LENGTH + 1) & (np.abs(to_car) < 3 * HALF_WIDTH)
        safe_speed = np.maximum(own_speed + 1.5 * (-ghosts.along - 2 * HALF_LENGTH - 3), 0)
        ghosts.speed[:] = np.where(following, np.minimum(speed, safe_speed), speed)

        quickest = (0.05 * ghosts.speed + 0.3) * seconds
        ghosts.offset[:] += np.clip(ghosts.wanted_offset - ghosts.offset, -quickest, quickest)
        half_road = self._atlas.road("width", state.from_start) / 2
        wanted = np.clip(line + ghosts.offset, HALF_WIDTH / 2 - half_road, half_road - HALF_WIDTH / 2)
        swerve = np.clip(wanted - ghosts.leftward, -0.35 * ghosts.speed * seconds, 0.35 * ghosts.speed * seconds)
        beside = (np.abs(ghosts.along) < 2 * HALF_LENGTH + 1) & (np.abs(to_car) < 3.5 * HALF_WIDTH)
        gives_way = beside & ((ghosts.yields > 0) | (ghosts.along < -1)) & (swerve * to_car > 0)
        ghosts.offset[:] -= swerve * gives_way
        swerve *= ~gives_way
        way = ghosts.speed * seconds
        np.copyto(ghosts.angle, swerve / np.maximum(way, 1e-3), where=way > 0)
        ghosts.leftward[:] += swerve
        ghosts.along[:] += (way - own_gain) * (ghosts.along < ABSENT / 2)
        ghosts.next_move[:] -= seconds

    def _renew(self, state: Telemetry, randoms: Sequence[np.random.Generator], driving: Array) -> None:
        ghosts = self._state
        present = (ghosts.along < ABSENT / 2) & driving
        gone = (ghosts.along < LEFT_BEHIND) | ((ghosts.along > GOT_AWAY) & (ghosts.pace > 0))
        for ghost, car in np.argwhere(present & gone).tolist():
            self._numbers[:, ghost, car] = self._new_ghost(car, state, randoms[car], randoms[car].uniform(35, 130))
        for ghost, car in np.argwhere(present & (ghosts.next_move < 0)).tolist():
            wait, size, side = randoms[car].random(3)
            ghosts.next_move[ghost, car] = 1 + 7 * wait
            ghosts.wanted_offset[ghost, car] = math.copysign(5 * size**3, side - 0.5)

    def _others(self, state: Telemetry) -> Others:
        ghosts = self._state
        x, y, heading = self._atlas.locate(state.from_start + ghosts.along, ghosts.leftward)
        return Others(ghosts.along, x, y, heading + ghosts.angle)

    def advance(
        self, before: Telemetry, state: Telemetry, seconds: Array, randoms: Sequence[np.random.Generator]
    ) -> Encounters:
        """Cars that have not driven have 0 seconds."""
        driving, along = seconds > 0, self._state.along.copy()
        self._move(state, (state.raced - before.raced) * driving, seconds)
        passed = metres_passed(along, self._state.along)
        self._renew(state, randoms, driving)
        self._now = (self._now + 1) % len(self._past)
        self._past[self._now], self._past_raced[self._now] = self._numbers, state.raced
        room = room_to(self._others(state), *self._atlas.pose(state))
        return Encounters(passed, room, room < 0, room < 0)

    def sectors(self, state: Telemetry) -> Array:
        """What SCR's opponent sensors would read of them."""
        others, (x, y, yaw) = self._others(state), self._atlas.pose(state)
        east, north = others.x - x, others.y - y
        distances = np.where(others.along < ABSENT / 2, np.sqrt(east * east + north * north), SECTOR_RANGE)
        readings = np.full((len(x), SECTOR_COUNT), SECTOR_RANGE)
        entries = sector_of(np.arctan2(north, east) - yaw) + SECTOR_COUNT * np.arange(len(x))
        np.minimum.at(readings.reshape(-1), entries.ravel(), distances.ravel())
        return readings
