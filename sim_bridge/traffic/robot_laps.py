"""Flying laps of the built-in robots, recorded in a race of their own. Results are cached."""

import hashlib
import io
from contextlib import closing, suppress

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.cache import cache_folder, write_cached
from sim_bridge.errors import RacerError, TorcsFault
from sim_bridge.road.track_map import TrackMap
from sim_bridge.torcs.catalog import Robot, Track, robots
from sim_bridge.torcs.process import TorcsProcess
from sim_bridge.torcs.race import Race

ALIKE = ("lliaw", "tita")  # they drive as inferno does
USUAL_CAR = "car1-trb1"  # for cars that no robot drives
ROW_SECONDS = 0.1  # as in native/trace.c
FLYING_LAP = 2
SLOWEST = 8.0  # m/s; a robot that got stuck does not hold up its ghost for ever


def _recorded_robots(car: str) -> tuple[Robot, ...]:
    found = {robot.module: robot for robot in robots() if robot.car == car and robot.module not in ALIKE}
    return tuple(found.values()) or _recorded_robots(USUAL_CAR)


def _resampled(rows: Array, road: TrackMap) -> Array:
    """From one car's rows of its flying lap: its speed and its metres to the left, at each sample of the map."""
    from_start, leftward = np.maximum.accumulate(rows[:, 1]), rows[:, 2]
    speed = np.maximum(np.gradient(from_start, ROW_SECONDS), SLOWEST)
    return np.stack([np.interp(road.distances, from_start, values) for values in (speed, leftward)], 1)


def _record(track: Track, grid: tuple[Robot, ...], road: TrackMap) -> list[Array]:
    longest = FLYING_LAP * road.length / SLOWEST
    with suppress(TorcsFault), closing(TorcsProcess(Race(track, grid, FLYING_LAP), {"TRACE": longest})) as process:
        process.wait_for("traced", patience=120 + longest / 10)
        cars = np.fromfile(process.folder / "trace.f32", np.float32).reshape(-1, len(grid), 3).swapaxes(0, 1)
        return [_resampled(rows[rows[:, 0] == FLYING_LAP][1:-1], road) for rows in cars if rows[-1, 0] > FLYING_LAP]
    return []


def robot_laps(track: Track, car: str, road: TrackMap) -> Array:
    """Laps x samples of the map x speed and leftward."""
    grid = _recorded_robots(car)
    key = hashlib.sha256(track.file.read_bytes() + repr(grid).encode()).hexdigest()[:16]
    file = cache_folder() / f"laps-{track.name}-{key}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(file)
    # One robot that crashes TORCS on this track spoils the race of all.
    laps = _record(track, grid, road) or [lap for robot in grid for lap in _record(track, (robot,), road)]
    if not laps:
        raise RacerError(f"Ghosts follow the robots' laps, and no robot gets round {track.name}. Set ghosts to 0.")
    packed = io.BytesIO()
    np.save(packed, recorded := np.array(laps, np.float32))
    with suppress(OSError):  # a cache that cannot be written only costs time
        write_cached(file, packed.getvalue())
    return recorded
