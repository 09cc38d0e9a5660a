"""The best built-in robot on a track, measured by racing them all. Results are cached."""

import hashlib
import json
import threading
import time
from contextlib import closing, suppress
from dataclasses import asdict, dataclass

from sim_bridge.cache import cache_folder, write_cached
from sim_bridge.errors import TorcsFault
from sim_bridge.torcs.catalog import Robot, Track, robots
from sim_bridge.torcs.install import find_torcs
from sim_bridge.torcs.race import Race
from sim_bridge.torcs.server import Server

ROBOT_LAPS = 5
ROBOT_PATIENCE = 60.0  # seconds per lap


@dataclass(frozen=True)
class RobotLap:
    robot: str
    time: float


def _best_lap(track: Track, robot: Robot, laps: int, called_off: threading.Event) -> float | None:
    """In a practice session, where robots that learn do best. One that crashes TORCS sets no time."""
    with suppress(TorcsFault), closing(Server(Race(track, (robot,), laps, practice=True))) as server:
        deadline = time.monotonic() + ROBOT_PATIENCE * laps
        while server.process.running and time.monotonic() < deadline and not called_off.is_set():
            server.process.wait(0.05)
        return server.results()[0].best_lap
    return None


def best_robot(
    track: Track,
    car: str,
    laps: int = ROBOT_LAPS,
    called_off: threading.Event | None = None,
    among: tuple[str, ...] = (),  # robots' modules; by default all
) -> RobotLap | None:
    """The best valid lap of a session, each robot with its own set-up and fuel. None if none sets one in this car."""
    called_off = called_off or threading.Event()
    rivals = list({robot.module: robot for robot in reversed(robots()) if robot.car == car}.values())[::-1]
    rivals = [robot for robot in rivals if robot.module in among or not among]
    key = hashlib.sha256(
        track.file.read_bytes() + repr((rivals, find_torcs().program.stat().st_size)).encode()
    ).hexdigest()[:16]
    file = cache_folder() / f"robots-{track.name}-{car}-{laps}-{key}.json"
    with suppress(OSError, ValueError, TypeError):
        return RobotLap(**json.loads(file.read_text()))
    bests = []
    for robot in rivals:
        seconds = _best_lap(track, robot, laps, called_off)
        if called_off.is_set():
            return None
        if seconds:
            bests.append(RobotLap(robot.module, seconds))
    best = min(bests, key=lambda lap: lap.time, default=None)
    if best:
        with suppress(OSError):  # a cache that cannot be written only costs time
            write_cached(file, json.dumps(asdict(best)).encode())
    return best
