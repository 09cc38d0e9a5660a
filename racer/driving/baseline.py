"""The best built-in robot on a track, measured by racing them all. Results are cached."""

import hashlib
import json
import os
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from racer.storage import write_text
from sim_bridge.errors import RacerError, TorcsFault
from sim_bridge.torcs.catalog import Robot, Track, robots
from sim_bridge.torcs.install import find_torcs
from sim_bridge.torcs.race import Race
from sim_bridge.torcs.server import Server

ROBOT_LAPS = 5
ROBOT_PATIENCE = 300.0


@dataclass(frozen=True)
class RobotLap:
    robot: str
    time: float


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "torcs-racer"


def _best_lap(track: Track, robot: Robot) -> float | None:
    """In a practice session, where robots that learn do best. One that crashes TORCS sets no time."""
    with suppress(TorcsFault), closing(Server(Race(track, (robot,), ROBOT_LAPS, practice=True))) as server:
        server.process.wait(ROBOT_PATIENCE)
        return server.results()[0].best_lap
    return None


def best_robot(track: Track, car: str) -> RobotLap | None:
    """The best valid lap of five, each robot with its own set-up and fuel. None if no robot sets one in this car."""
    rivals = list({robot.module: robot for robot in reversed(robots()) if robot.car == car}.values())[::-1]
    key = hashlib.sha256(
        track.file.read_bytes() + repr((rivals, find_torcs().program.stat().st_size)).encode()
    ).hexdigest()[:16]
    file = cache_folder() / f"robots-{track.name}-{car}-{key}.json"
    with suppress(OSError, ValueError, TypeError):
        return RobotLap(**json.loads(file.read_text()))
    laps = [RobotLap(robot.module, time) for robot in rivals if (time := _best_lap(track, robot))]
    best = min(laps, key=lambda lap: lap.time, default=None)
    if best:
        with suppress(RacerError):  # a cache that cannot be written only costs time
            write_text(file, json.dumps(asdict(best)))
    return best
