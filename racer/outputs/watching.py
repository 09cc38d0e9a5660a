"""A race for people to see: in TORCS's window, or as a film."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

from racer.outputs.colours import colours_of
from racer.outputs.filming import filming
from racer.outputs.highlights import SHORTEST_HIGHLIGHTS, Cut, highlights, stretch, whole_race
from racer.outputs.overlay import Label
from racer.outputs.video import Film, frame_rate
from racer.racing.entrants import RecordedEntrant
from racer.racing.evaluation import robots_beside, with_robot_lap
from racer.racing.replays import ReplayRunner, completed
from racer.racing.runner import Display, EngineRunner, RaceSettings
from racer.racing.series import first_race
from racer.racing.ticks import Observer, StopRace
from racer.records.record import Record, seat_called
from racer.records.summary import Summary, summary_of
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError, require, unknown
from sim_bridge.field.entrants import ONLY_IN_A_WINDOW, Entrant, PersonEntrant
from sim_bridge.field.naming import split_name
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.torcs.livery import Livery, load_livery
from sim_bridge.torcs.player import instructions
from sim_bridge.torcs.race import ScrCar
from sim_bridge.torcs.view import Camera, View, has_display

LEAST_WIDTH_FOR_INSTRUMENTS = 640  # pixels
Liveries = str | Path | Sequence[str | Path] | Mapping[str, str | Path] | None  # FILE, NAME=FILE, or files by name


def require_display(entrant: Entrant, instead: str) -> None:
    if not has_display():
        way_out = "Drive on a desktop." if isinstance(entrant, PersonEntrant) else f"Film the race instead: {instead}"
        raise RacerError(f"There is no display to open a window on (DISPLAY is not set). {way_out}")


def _livery_files(given: Liveries) -> list[tuple[str, Path]]:
    """With the names of their cars. That of the followed car may be left empty."""
    if isinstance(given, Mapping):
        return [(name, Path(file).expanduser()) for name, file in given.items()]
    several = [given] if isinstance(given, str | Path) else given or ()
    pairs = [split_name(own) if isinstance(own, str) else ("", own) for own in several if own]
    return [(name, Path(file).expanduser()) for name, file in pairs]


@dataclass(frozen=True)
class Viewing:
    size: str  # WIDTHxHEIGHT
    camera: Camera
    speed: float  # times real time
    video: Path | None
    fps: float
    overlay: bool = True
    liveries: Liveries = None
    follow: str = ""  # the name of a car in a recording
    start: float = 0  # of the part to film; like the next, in seconds from the green light
    end: float | None = None
    highlights: float | None = None  # the most seconds of film

    def __post_init__(self) -> None:
        require(0.05 <= self.speed <= 100, "--speed", self.speed, "from 0.05 to 100")
        if self.camera not in get_args(Camera):
            raise unknown("camera", str(self.camera), get_args(Camera))
        require(self.start >= 0, "--from", self.start, "0 or more seconds from the green light")
        require(self.end is None or self.end > self.start, "--to", self.end, f"later than --from, {self.start:g} s")
        if self.highlights is not None:
            fits = SHORTEST_HIGHLIGHTS <= self.highlights < math.inf
            require(fits, "--highlights", self.highlights, f"a length of {SHORTEST_HIGHLIGHTS:g} seconds or more")
            if self.start or self.end:
                raise RacerError("--highlights chooses its own parts, so leave out --from and --to.")
        if self.is_cut and not self.video:
            raise RacerError("--from, --to and --highlights cut a film, so they need --video, such as race.mp4.")

    @property
    def is_cut(self) -> bool:
        return bool(self.start or self.end or self.highlights)

    def check_for_environment(self) -> None:
        if self.is_cut or self.follow or self.liveries:
            raise RacerError(
                "An --env driver is drawn by its own environment. Leave out --from, --to, --highlights, --follow and "
                "--livery."
            )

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
            inset=self.overlay,
        )

    def cut(self, record: Record, rate: float) -> Cut:
        if self.highlights:
            return highlights(record, self.highlights, rate, self.speed)
        return stretch(record, self.start, self.end, rate, self.speed)


class WatchedRace:
    def __init__(self, entrant: Entrant, opponents: Any, track: str, settings: RaceSettings, viewing: Viewing) -> None:
        if settings.connect and (viewing.video or viewing.liveries):
            raise RacerError("A remote server draws its own picture, so --video and --livery cannot go with --connect.")
        self.film = Film(viewing.video, frame_rate(viewing.video, viewing.fps)) if viewing.video else None
        if isinstance(entrant, RecordedEntrant):
            record = completed(entrant.record) if viewing.is_cut or viewing.follow else entrant.record
            entrant.record = record.following(viewing.follow) if viewing.follow else record
        elif viewing.follow:
            raise RacerError("--follow chooses a car in a recording. In a new race, name that car as the driver.")
        if isinstance(entrant, PersonEntrant):
            if viewing.video or settings.connect:
                raise RacerError(ONLY_IN_A_WINDOW)
            entrant.has_a_window = True
        self.runner = runner = first_race(entrant, track, settings, opponents)
        self._camera, self._with_person = entrant.camera, isinstance(entrant, PersonEntrant)
        self._viewing, self._view = viewing, viewing.view(runner.followed_seat, self.film)
        recorded = runner.record.cars if isinstance(runner, ReplayRunner) else ()
        self._own_colours = {car.name: car.colour for car in recorded if car.colour}
        colours = colours_of(runner.names, self._own_colours)
        self._labels = [Label(name, colours[name]) for name in runner.names]
        self._liveries = {car.name: car.livery for car in recorded} | self._given_liveries()

    def instructions(self) -> list[str]:
        """For a person who is about to drive."""
        return (
            instructions(self.runner.race.track.torcs)
            if self._with_person and isinstance(self.runner, EngineRunner)
            else []
        )

    def _given_liveries(self) -> dict[str, bytes]:
        liveries, names = {}, self.runner.names
        for given, file in _livery_files(self._viewing.liveries):
            name = names[seat_called(given, names) if given else self.runner.followed_seat]
            if name in liveries:
                raise RacerError(f"{name} has two liveries. Write each as NAME=FILE, with one for a car.")
            liveries[name] = load_livery(file)
        return liveries

    def _paint(self) -> tuple[Livery, ...]:
        """By seat. TORCS paints all SCR cars alike, so where there are several, those without a livery get their
        colour, unless a car's camera would see that. So does a car that has a colour of its own."""
        if not isinstance(self.runner, EngineRunner):
            return ()
        is_scr = [isinstance(entry, ScrCar) for entry in self.runner.race.grid]
        told_apart = sum(is_scr) > 1 and not any(pilot.camera for pilot in self.runner.pilots)
        return tuple(
            self._liveries.get(name) or (colour if (scr and told_apart) or name in self._own_colours else "")
            for (name, colour), scr in zip(self._labels, is_scr, strict=True)
        )

    def _display(self, cut: Cut | None = None, known: Record | None = None) -> Display:
        view = replace(
            self._view, liveries=self._paint(), parts=cut.parts if cut else (), with_person=self._with_person
        )
        if not self.film:
            return Display(view, self._viewing.speed)
        # A film takes its frames at fixed steps of simulated time, so it need not wait for the clock.
        labels = self._labels if self._viewing.overlay else ()
        return Display(view, filming=partial(filming, self.film, cut or whole_race(self.film.rate), labels, known))

    def _film_parts(self, replay: ReplayRunner, observers: Sequence[Observer]) -> None:
        assert self.film
        cut = self._viewing.cut(replay.record, self.film.rate)
        end = cut.parts[-1].stop / self._view.frames_per_second

        def stop_after_the_last_part(state: Telemetry, controls: Array) -> None:
            if replay.record.clock[replay.check.ticks - 1] > end:
                raise StopRace

        replay.run([*observers, stop_after_the_last_part], self._display(cut, replay.record))

    def run(self, observers: Sequence[Observer] = (), keep: Callable[[Record], None] | None = None) -> Record:
        """Parts are cut from a record, so a new race is first driven unseen. `keep` gets the record before that."""
        runner, is_cut = self.runner, self._viewing.is_cut
        if is_cut and isinstance(runner, ReplayRunner):
            record = runner.record
        else:
            record = runner.run(observers) if is_cut else runner.run(observers, self._display())
        record = record.dressed(self._liveries, self._own_colours)
        if keep:
            keep(record)
        if is_cut and isinstance(runner, ReplayRunner):
            self._film_parts(runner, observers)
        elif is_cut and not record.interrupted:
            self._film_parts(ReplayRunner(record, camera=self._camera), ())
        return record

    def summary(self, record: Record) -> Summary:
        """The robots are timed only now, so that the picture was smooth."""
        with robots_beside(self.runner, record.followed.finished) as robot_lap:
            return with_robot_lap(summary_of(record), robot_lap())
