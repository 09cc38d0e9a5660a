"""A race for people to see: in TORCS's window, or as a film."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, get_args

from racer.outputs.filming import filming
from racer.outputs.video import Film, frame_rate
from racer.racing.evaluation import robots_beside, with_robot_lap
from racer.racing.runner import Display, EngineRunner, RaceSettings
from racer.racing.series import first_race
from racer.racing.ticks import Observer
from racer.records.record import Record
from racer.records.summary import Summary, summary_of
from sim_bridge.errors import RacerError, require, unknown
from sim_bridge.field.entrants import Entrant
from sim_bridge.torcs.catalog import Robot
from sim_bridge.torcs.livery import read_livery
from sim_bridge.torcs.view import Camera, View, has_display

LEAST_WIDTH_FOR_INSTRUMENTS = 640  # pixels


def require_display(instead: str) -> None:
    if not has_display():
        raise RacerError(
            f"There is no display to open a window on (DISPLAY is not set). Film the race instead: {instead}"
        )


@dataclass(frozen=True)
class Viewing:
    size: str  # WIDTHxHEIGHT
    camera: Camera
    speed: float  # times real time
    video: Path | None
    fps: float
    overlay: bool = True
    livery: Path | None = None

    def __post_init__(self) -> None:
        require(0.05 <= self.speed <= 100, "--speed", self.speed, "from 0.05 to 100")
        if self.camera not in get_args(Camera):
            raise unknown("camera", str(self.camera), get_args(Camera))
        if self.livery:
            read_livery(self.livery)

    def view(self, followed: int, film: Film | None) -> View:
        size = re.fullmatch(r"(\d+)[xX×](\d+)", str(self.size).strip())
        if not size:
            raise RacerError(f"--size is {self.size!r}, but must be WIDTHxHEIGHT, such as 800x600.")
        width, height = int(size[1]), int(size[2])
        return View(
            width,
            height,
            self.camera,
            on_screen=film is None,
            frames_per_second=film.rate / self.speed if film else 0,
            instruments=self.overlay and not film and width >= LEAST_WIDTH_FOR_INSTRUMENTS,
            followed=followed,
            livery=self.livery,
        )


class WatchedRace:
    def __init__(self, entrant: Entrant, opponents: Any, track: str, settings: RaceSettings, viewing: Viewing) -> None:
        if settings.connect and (viewing.video or viewing.livery):
            raise RacerError("A remote server draws its own picture, so --video and --livery cannot go with --connect.")
        self.film = Film(viewing.video, frame_rate(viewing.video, viewing.fps)) if viewing.video else None
        self.runner = runner = first_race(entrant, track, settings, opponents)
        if (
            viewing.livery
            and isinstance(runner, EngineRunner)
            and isinstance(runner.race.grid[runner.followed_seat], Robot)
        ):
            raise RacerError("A robot keeps its own paint, so --livery cannot go with it.")
        view = viewing.view(runner.followed_seat, self.film)
        self._display = Display(view, viewing.speed)
        if self.film:  # it takes its frames at fixed steps of simulated time, so it need not wait for the clock
            self._display = Display(view, filming=partial(filming, self.film, runner.names, viewing.overlay))

    def run(self, observers: Sequence[Observer] = ()) -> Record:
        return self.runner.run(observers, self._display)

    def summary(self, record: Record) -> Summary:
        """The robots are timed only now, so that the picture was smooth."""
        with robots_beside(self.runner, record.followed.finished) as robot_lap:
            return with_robot_lap(summary_of(record), robot_lap())
