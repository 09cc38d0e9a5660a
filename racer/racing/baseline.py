"""The best built-in robot on a track, measured by racing them all. Results are cached."""

import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sim_bridge.cache import Arrays, cached, fingerprint
from sim_bridge.errors import TorcsFault
from sim_bridge.torcs.catalog import Track, robots
from sim_bridge.torcs.fingerprint import race_fingerprint
from sim_bridge.torcs.race import Race
from sim_bridge.torcs.server import Server

ROBOT_LAPS = 5
ROBOT_PATIENCE = 60.0  # seconds per lap
ATTEMPTS = 2  # a TORCS that was killed or held up once must not leave its mark in the cache
_THIS_CODE = fingerprint(Path(__file__))


@dataclass(frozen=True)
class RobotLap:
    robot: str
    time: float


def _best_lap(session: Race, called_off: threading.Event) -> float | None:
    """A robot that crashes or hangs TORCS every time sets no time."""
    for _ in range(ATTEMPTS):
        if called_off.is_set():
            break
        with suppress(TorcsFault), closing(Server(session)) as server:
            deadline = time.monotonic() + ROBOT_PATIENCE * session.laps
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
    sessions: dict[str, Race] = {}
    for robot in robots(track.torcs):
        if robot.car == car and (not among or robot.module in among):
            sessions.setdefault(robot.module, Race(track, (robot,), laps, practice=True))  # learners do best there

    def measure() -> Arrays:
        bests = {module: _best_lap(session, called_off) for module, session in sessions.items()}
        return {module: np.array(seconds) for module, seconds in bests.items() if seconds and not called_off.is_set()}

    def depends_on() -> object:
        return [race_fingerprint(session) for session in sessions.values()], _THIS_CODE

    times = cached(f"robots/{track.name}/{car}", depends_on, measure)
    timed = [RobotLap(module, float(seconds)) for module, seconds in times.items()]
    return min(timed, key=lambda lap: lap.time, default=None)
