"""racer watch"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated

from tyro.conf import Positional, UseAppendAction, arg

from racer.cli.live import live_view, race_lines
from racer.cli.race_options import RaceOptions
from racer.cli.results import print_summaries
from racer.cli.terminal import DriverName, OptionalFile, TrackName, command_line, notes, parse
from racer.outputs.destination import writing
from racer.outputs.video import show_episode
from racer.outputs.watching import Viewing, WatchedRace, require_display
from racer.racing.entrants import entrant_of, env_driver_of
from racer.records.recording import save_record
from sim_bridge.errors import require
from sim_bridge.torcs.view import Camera


@dataclass(frozen=True)
class Options(RaceOptions):
    """Watch a race in TORCS's 3D window. Esc, closing the window or Ctrl-C ends it; F2 to F11 change the camera."""

    driver: Positional[DriverName] = field(kw_only=True)
    """A run folder, a shipped driver, FILE.py, client:COMMAND, a recording, scripted, robot:NAME, or human for you."""
    track: TrackName = ""
    """The track; by default the driver's own."""
    laps: int = 3
    """Laps to race."""
    size: Annotated[str, arg(metavar="WIDTHxHEIGHT")] = "800x600"
    """Of the window or the video, in pixels."""
    camera: Camera = "behind"
    """Where the view starts."""
    speed: float = 1
    """Times real time."""
    action_noise: float = 0
    """Add OU noise of this size to the actions, as in training."""
    video: OptionalFile = None
    """Film the race into this .mp4 or .gif file, off screen, in place of the window."""
    fps: float = 0
    """Frames per second of the video; by default 25, or 10 for a GIF."""
    no_overlay: bool = False
    """Show the picture alone, without instruments, timing or the result."""
    start: Annotated[float, arg(name="from", metavar="SECONDS")] = 0
    """Film from this time on, counted from the green light."""
    to: Annotated[float | None, arg(metavar="SECONDS")] = None
    """Film up to this time; by default to the driver's flag."""
    highlights: Annotated[float | None, arg(metavar="SECONDS")] = None
    """Film only the driver's start, passes, incidents and finish, in at most this length."""
    follow: Annotated[str, arg(metavar="NAME")] = ""
    """In a recording, the car to follow, in place of its own."""
    livery: Annotated[UseAppendAction[tuple[str, ...]], arg(metavar="[NAME=]FILE")] = ()
    """A picture to paint the driver's car with, or the car of that name; laid out like TORCS's cars/CAR/CAR.rgb."""


def _watch(options: Options, arguments: list[str]) -> None:
    require(0 <= options.action_noise <= 10, "--action-noise", options.action_noise, "from 0 to 10")
    viewing = Viewing(
        options.size,
        options.camera,
        options.speed,
        options.video,
        options.fps,
        not options.no_overlay,
        options.livery,
        options.follow,
        options.start,
        options.to,
        options.highlights,
    )
    settings = replace(options.race_settings(options.laps), action_noise=options.action_noise)
    entrant = entrant_of(options.driver)
    driver = env_driver_of(entrant)
    race = None if driver else WatchedRace(entrant, options.opponents, options.track, settings, viewing)
    if not (options.video or options.connect):
        require_display(entrant, instead=command_line("watch", *arguments, "--video", "race.mp4"))
    if driver:
        viewing.check_for_environment()
        print(f"{driver.env}: return {show_episode(driver, options.video, abs(options.seed)):.1f}")
        return
    assert race
    for line in race.instructions():
        notes.print(line, markup=False)
    runner, feed = race.runner, race.runner.feed()

    def progress() -> list[str]:
        if viewing.is_cut:
            film = race.film
            return [
                f"Filmed {film.frames / film.rate:.1f} s" if film and film.frames else "Driving the whole race first"
            ]
        return race_lines(feed, runner.pilots[runner.followed_seat])

    with options.dashboard(feed) as (observers, panel), live_view(panel, progress):
        record = race.run(observers, partial(save_record, path=options.record) if options.record else None)
    if (film := race.film) and film.frames:
        notes.print(f"Wrote {options.video}: {film.frames} frames, {film.frames / film.rate:.1f} s.")
    elif film:
        notes.print(f"The race was stopped before its parts were filmed, so {options.video} was not written.")
    print_summaries([race.summary(record)])


def run(arguments: list[str]) -> None:
    options = parse(Options, "watch", arguments)
    with writing([options.record, options.video], options.driver, options.track, options.livery, options.inputs):
        _watch(options, arguments)
