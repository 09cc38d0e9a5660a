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
from racer.racing.races import Observer, race_locally
from racer.storage import atomic, load_tree, save_tree, unpacking
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError
from sim_bridge.pilots.pilot import Pilot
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
            if not all(isinstance(text, str) for text in (recording.track, *recording.names)):
                raise ValueError("its race has no names")
            return recording

    @property
    def track(self) -> str:
        return self.race["track"]

    @property
    def car(self) -> str:
        """For a robot's recording this needs TORCS, which reading one does not."""
        with unpacking(Path("The file"), "recording"):
            entry = self.race["grid"][self.followed]
            return find_robot(entry["robot"], "").car if "robot" in entry else str(entry["car"])

    @property
    def names(self) -> list[str]:
        """By place on the grid."""
        entries = self.race["grid"]
        return [f"robot:{own['robot'].partition(':')[0]}" if "robot" in own else own.get("name", "") for own in entries]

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

    def pilots(self, race: Race) -> list[Pilot]:
        with unpacking(Path("The file"), "recording"):
            pilots: list[Pilot] = [
                ReplayPilot(self.controls[str(place)]) if isinstance(car, ScrCar) else RobotPilot()
                for place, car in enumerate(race.grid)
            ]
            pilots[self.followed].angles = tuple(self.angles)
        return pilots

    def replay(
        self, observers: Sequence[Observer], speed: float = 0, angles: tuple[float, ...] = (), camera: bool = False
    ) -> tuple[Result, int]:
        """Drives the recorded controls again, checking each state. Gives the result and the ticks checked.
        The observers may be given other range finders than were recorded, and the camera's picture."""
        race, check = self.rebuilt_race(), ReplayCheck(self)
        pilots, followed = self.pilots(race), self.followed
        pilots[followed].angles = angles or tuple(self.angles)
        pilots[followed].wants_picture = camera
        observers_by_place: list[list[Observer]] = [[] for _ in pilots]
        observers_by_place[followed] = [check, *observers]
        view = replace(CAMERA_VIEW, followed=followed) if camera else None
        with closing(Server(race, view=view, speed=speed, watched=[followed])) as server:
            return race_locally(server, pilots, observers_by_place)[followed], check.ticks


class ReplayCheck:
    """An observer of the followed car. It ends the race where the recording ends, or where the two differ."""

    def __init__(self, recording: Recording) -> None:
        self._recording, self.ticks = recording, 0

    def __call__(self, state: Telemetry, controls: Array) -> None:
        if self.ticks == len(self._recording.states):
            raise KeyboardInterrupt
        recorded, again = Telemetry(self._recording.states[self.ticks]), Telemetry(state.data.astype(np.float32))
        if not all(getattr(recorded, name) == getattr(again, name) for name in COMPARED):
            cause = "The track, car or TORCS has changed."
            if self._recording.remote:
                cause = "The server had another grid, rules or tick, or missed a reply."
            place = f"at tick {self.ticks}, {float(recorded.raced):.0f} m into the race"
            raise RacerError(f"The replay leaves the recording {place}. {cause} `racer report` still reads it.")
        self.ticks += 1
