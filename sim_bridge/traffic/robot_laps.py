"""Flying laps of the built-in robots, recorded in a race of their own. Results are cached."""

from contextlib import closing, suppress
from dataclasses import replace

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.cache import Arrays, cached
from sim_bridge.errors import RacerError, TorcsFault
from sim_bridge.road.track_map import TrackMap
from sim_bridge.torcs.catalog import Robot, Track, robots
from sim_bridge.torcs.fingerprint import race_fingerprint
from sim_bridge.torcs.process import TorcsProcess
from sim_bridge.torcs.race import Race

ALIKE = ("lliaw", "tita")  # they drive as inferno does
USUAL_CAR = "car1-trb1"  # for cars that no robot drives
ROW_SECONDS = 0.1  # as in native/trace.c
FLYING_LAP = 2
ATTEMPTS = 2  # a TORCS that was killed or held up once must not leave its mark in the cache
SLOWEST = 8.0  # m/s; a robot that got stuck does not hold up its ghost for ever


def _recorded_robots(track: Track, car: str) -> tuple[Robot, ...]:
    found = {robot.module: robot for robot in robots(track.torcs) if robot.car == car and robot.module not in ALIKE}
    return tuple(found.values()) or (() if car == USUAL_CAR else _recorded_robots(track, USUAL_CAR))


def _resampled(rows: Array, road: TrackMap) -> Array:
    """From one car's rows of its flying lap: its speed and its metres to the left, at each sample of the map."""
    from_start, leftward = np.maximum.accumulate(rows[:, 1]), rows[:, 2]
    speed = np.maximum(np.gradient(from_start, ROW_SECONDS), SLOWEST)
    return np.stack([np.interp(road.distances, from_start, values) for values in (speed, leftward)], 1)


def _record(race: Race, road: TrackMap) -> list[Array]:
    longest = FLYING_LAP * road.length / SLOWEST
    for _ in range(ATTEMPTS):
        with suppress(TorcsFault), closing(TorcsProcess(race, {"TRACE": longest})) as process:
            process.wait_for("traced", patience=120 + longest / 10)
            cars = np.fromfile(process.folder / "trace.f32", np.float32).reshape(-1, len(race.grid), 3).swapaxes(0, 1)
            return [_resampled(rows[rows[:, 0] == FLYING_LAP][1:-1], road) for rows in cars if rows[-1, 0] > FLYING_LAP]
    return []


def robot_laps(track: Track, car: str, road: TrackMap) -> Array:
    """Laps x samples of the map x speed and leftward."""
    if not (grid := _recorded_robots(track, car)):
        raise RacerError(f"Ghosts follow the robots' laps, and {track.torcs} has no {USUAL_CAR}. Set ghosts to 0.")
    race = Race(track, grid, FLYING_LAP)

    def record() -> Arrays:
        # One robot that crashes TORCS on this track spoils the race of all.
        alone = (lap for robot in race.grid for lap in _record(replace(race, grid=(robot,)), road))
        if not (laps := _record(race, road) or list(alone)):
            raise RacerError(f"Ghosts follow the robots' laps, and no robot gets round {track.name}. Set ghosts to 0.")
        return {"laps": np.array(laps, np.float32)}

    def depends_on() -> object:
        return race_fingerprint(race), road.length, len(road.samples)

    return cached(f"ghosts/{track.name}/{car}", depends_on, record)["laps"]
