"""racer watch"""

import re
from dataclasses import dataclass, field
from pathlib import Path

from tyro.conf import Positional

from racer.cli.live import live_view
from racer.cli.race_options import RaceOptions
from racer.cli.results import print_standings, print_summaries
from racer.cli.terminal import check_writable, command_line, notes, parse
from racer.outputs.video import Film, frame_rate, show_episode
from racer.racing.entrants import Entrant
from racer.racing.evaluation import race_summary, robots_beside
from racer.racing.event import Event
from sim_bridge.errors import RacerError, require
from sim_bridge.torcs.catalog import robots
from sim_bridge.torcs.view import Camera, View, has_display


@dataclass(frozen=True)
class Options(RaceOptions):
    """Watch a race in TORCS's 3D window. Esc, closing the window or Ctrl-C ends it; F2 to F11 change the camera."""

    driver: Positional[str] = field(kw_only=True)
    """A run folder (its best driver so far), a driver folder, a shipped driver, scripted or robot:NAME."""
    track: str = ""
    """The track; by default the driver's own."""
    laps: int = 3
    """Laps to race."""
    opponents: tuple[str, ...] = ()
    """Robots by name, or other drivers, in grid order."""
    grid: int = 1
    """The driver's place on the grid."""
    size: str = "800x600"
    """Of the window or the video, in pixels."""
    camera: Camera = "behind"
    """Where the view starts."""
    speed: float = 1
    """Times real time."""
    action_noise: float = 0
    """Add OU noise of this size to the actions, as in training."""
    video: Path | None = None
    """Film the race into this .mp4 or .gif file, off screen, in place of the window."""
    fps: float = 0
    """Frames per second of the video; by default 25, or 10 for a GIF."""


def _opponent(name: str) -> Entrant:
    is_robot = name.lower().partition(":")[0] in {robot.module for robot in robots()}
    return Entrant.named(f"robot:{name}" if is_robot else name)


def _view(options: Options) -> View | None:
    if options.connect:
        if options.video:
            raise RacerError("A remote server draws its own picture, so --video cannot go with --connect.")
        return None
    size = re.fullmatch(r"(\d+)[xX×](\d+)", options.size.strip())
    if not size:
        raise RacerError(f"--size is {options.size!r}, but must be WIDTHxHEIGHT, such as 800x600.")
    per_second = frame_rate(options.video, options.fps) / options.speed if options.video else 0
    return View(
        int(size[1]), int(size[2]), options.camera, not options.video, per_second, int(size[1]) >= 640, options.grid - 1
    )


def run(arguments: list[str]) -> None:
    options = parse(Options, "watch", arguments)
    require(0.05 <= options.speed <= 100, "--speed", options.speed, "from 0.05 to 100")
    require(0 <= options.action_noise <= 10, "--action-noise", options.action_noise, "from 0 to 10")
    require(
        1 <= options.grid <= len(options.opponents) + 1,
        "--grid",
        options.grid,
        f"from 1 to {len(options.opponents) + 1}",
    )
    entrant = Entrant.named(options.driver)
    if options.video:
        check_writable(options.video, options.record)
    elif not (has_display() or options.connect):
        instead = command_line("watch", *arguments, "--video", "race.mp4")
        raise RacerError(
            f"There is no display to open a window on (DISPLAY is not set). Film the race instead: {instead}"
        )
    if entrant.driver and entrant.driver.env:
        print(f"{entrant.driver.env}: return {show_episode(entrant.driver, options.video, abs(options.seed)):.1f}")
        return
    view = _view(options)
    entrants = [_opponent(name) for name in options.opponents]
    entrants.insert(options.grid - 1, entrant)
    track = options.track or entrant.tracks[0]
    event = Event(
        entrants,
        track,
        options.laps,
        followed=options.grid - 1,
        action_noise=options.action_noise,
        **options.event_settings(),
    )
    film = Film(options.video, frame_rate(options.video, options.fps)) if options.video else None
    reward_scale = entrant.driver.training.get("reward_scale", 1) if entrant.driver else 1
    feed = event.feed()
    with (
        options.dashboard(feed) as (observers, panel),
        live_view(feed, panel, event.pilots.get(event.followed), reward_scale),
    ):
        outcome = event.run(
            observers, bool(options.record), view, 0 if film else options.speed, film.of_race if film else None
        )
    if options.record and outcome.recording:
        outcome.recording.save(options.record)
    if film:
        notes.print(f"Wrote {options.video}: {film.frames} frames, {film.frames / film.rate:.1f} s.")
    if options.opponents:
        print_standings([who.name for who in entrants], event.race, outcome.results)
    with robots_beside(event, outcome.result.outcome == "finished") as robot_lap:  # afterwards, for a smooth picture
        print_summaries([race_summary(event, outcome, robot_lap())])
