"""Recordings: every tick of one car's race, and enough about the race to drive it again."""

import csv
import math
from array import array
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from racer.racing.other_pilots import ReplayPilot, RobotPilot
from racer.racing.pilot import Pilot
from racer.racing.races import Observer, race_locally
from racer.storage import atomic, load_tree, save_tree, unpacking
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError
from sim_bridge.scr.telemetry import COLUMN_COUNT, CONTROL_NAMES, FIELDS, Telemetry
from sim_bridge.torcs.catalog import Robot, find_car, find_robot, find_track
from sim_bridge.torcs.race import Race, ScrCar
from sim_bridge.torcs.server import Result, Server
from sim_bridge.torcs.view import CAMERA_VIEW

CONTROL_UNITS = ("0..1", "0..1", "", "-1..1", "0..1", "deg", "")
COMPARED = ("from_start", "track_pos", "speed_x", "speed_y", "angle")  # on every tick of a replay


class Recorder:
    """An observer that keeps ticks in memory, so that nothing is written during the race."""

    def __init__(self) -> None:
        self._states, self._controls = array("f"), array("f")

    def __call__(self, state: Telemetry, controls: Array) -> None:
        self._states.frombytes(state.data.astype(np.float32).tobytes())
        self._controls.frombytes(controls.astype(np.float32).tobytes())

    @property
    def states(self) -> Array:
        return np.array(self._states, np.float32).reshape(-1, COLUMN_COUNT)

    @property
    def controls(self) -> Array:
        return np.array(self._controls, np.float32).reshape(-1, len(CONTROL_NAMES))


def describe(race: Race) -> dict[str, Any]:
    grid = [{"robot": f"{car.module}:{car.slot}"} if isinstance(car, Robot) else asdict(car) for car in race.grid]
    return asdict(race) | {"track": race.track.reference, "grid": grid}


@dataclass(frozen=True, eq=False)
class Recording:
    race: dict[str, Any]  # as `describe` gives it
    followed: int  # the place on the grid whose states are kept
    states: Array  # ticks x the columns of Telemetry
    controls: dict[str, Array]  # by place: of the followed car, and of every other that we drove
    angles: tuple[float, ...]
    remote: bool = False  # the race then is our best guess at the server's

    def save(self, path: Path) -> None:
        save_tree(path, "recording", vars(self))

    @classmethod
    def read(cls, path: Path) -> "Recording":
        with unpacking(path, "recording"):
            recording = cls(**load_tree(path, "recording"))
            if recording.states.shape != (len(recording.controls[str(recording.followed)]), COLUMN_COUNT):
                raise ValueError("its states and controls do not match")
            return recording

    def write_csv(self, path: Path) -> None:
        names = [
            (field.scr_name + (f"_{index}" if field.width > 1 else ""), field.unit)
            for field in FIELDS
            for index in range(field.width)
        ]
        names += [(f"control_{name}", unit) for name, unit in zip(CONTROL_NAMES, CONTROL_UNITS, strict=True)]
        with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(f"{name} [{unit}]" if unit else name for name, unit in names)
            for row in np.concatenate([self.states, self.controls[str(self.followed)]], 1):
                writer.writerow("" if math.isnan(value) else f"{value:.6g}" for value in row.tolist())

    def rebuilt_race(self) -> Race:
        with unpacking(Path("The file"), "recording"):
            grid = [
                find_robot(car["robot"], "") if "robot" in car else ScrCar(**car | {"car": find_car(car["car"])})
                for car in self.race["grid"]
            ]
            return replace(Race(**self.race), track=find_track(self.race["track"]), grid=tuple(grid))

    def _pilots(self, race: Race) -> list[Pilot]:
        with unpacking(Path("The file"), "recording"):
            return [
                ReplayPilot(self.controls[str(place)]) if isinstance(car, ScrCar) else RobotPilot()
                for place, car in enumerate(race.grid)
            ]

    def _require_same(self, tick: int, state: Telemetry) -> None:
        recorded, again = Telemetry(self.states[tick]), Telemetry(state.data.astype(np.float32))
        if all(getattr(recorded, name) == getattr(again, name) for name in COMPARED):
            return
        cause = "The track, car or TORCS has changed."
        if self.remote:
            cause = "The server had another grid, rules or tick, or missed a reply."
        raise RacerError(
            f"The replay leaves the recording at tick {tick}, {float(recorded.raced):.0f} m into the race. {cause}"
        )

    def replay(
        self, observers: Sequence[Observer], speed: float = 0, angles: tuple[float, ...] = (), camera: bool = False
    ) -> tuple[Result, int]:
        """Drives the recorded controls again, checking each state. Gives the result and the ticks checked.
        The observers may be given other range finders than were recorded, and the camera's picture."""
        race, tick = self.rebuilt_race(), 0

        def compare(state: Telemetry, controls: Array) -> None:
            nonlocal tick
            if tick == len(self.states):
                raise KeyboardInterrupt  # the recording ends here, so the race does too
            self._require_same(tick, state)
            tick += 1

        pilots, followed = self._pilots(race), self.followed
        pilots[followed].angles = angles or tuple(self.angles)
        pilots[followed].wants_picture = camera
        observers_by_place = [[compare, *observers] if place == followed else [] for place in range(len(pilots))]
        view = replace(CAMERA_VIEW, followed=followed) if camera else None
        with closing(Server(race, view=view, speed=speed, watched=[followed])) as server:
            return race_locally(server, pilots, observers_by_place)[followed], tick
