"""racer replay"""

from dataclasses import dataclass, field

from tyro.conf import Positional

from racer.cli.live import live_view
from racer.cli.race_options import DashboardOptions
from racer.cli.terminal import (
    File,
    OptionalFile,
    parse,
)
from racer.outputs.destination import check_writable
from racer.records.recording import Recording
from sim_bridge.dashboard.feed import Feed
from sim_bridge.errors import require
from sim_bridge.torcs.race import ScrCar
from sim_bridge.torcs.survey import survey


@dataclass(frozen=True)
class Options(DashboardOptions):
    """Drive a recording's controls again in TORCS, checking every tick against the recorded one."""

    recording: Positional[File] = field(kw_only=True)
    """A file from `racer evaluate --record` or `racer watch --record`."""
    csv: OptionalFile = None
    """Write the recording to this CSV file instead; this needs no TORCS."""
    speed: float = 1
    """Times real time, with a dashboard. Without one the replay runs flat out."""


def run(arguments: list[str]) -> None:
    options = parse(Options, "replay", arguments)
    require(0.05 <= options.speed <= 100, "--speed", options.speed, "from 0.05 to 100")
    recording = Recording.read(options.recording)
    if options.csv:
        check_writable(options.csv, options.recording)
        recording.write_csv(options.csv)
        print(f"Wrote {len(recording.states):,} ticks to {options.csv}.")
        return
    race = recording.rebuilt_race()
    car = race.grid[recording.followed].car
    feed = Feed(car, race.track.title, survey(race.track, ScrCar(car)).car.rev_limit)
    with options.dashboard(feed) as (observers, panel), live_view(None, panel):
        result, ticks = recording.replay(observers, options.speed * options.shows_dashboard)
    laps = " ".join(f"{lap.time:.3f}" for lap in result.laps) or "none"
    print(f"{ticks:,} of {len(recording.states):,} ticks replayed exactly on {race.track.name}. Laps: {laps}.")
