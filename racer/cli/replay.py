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
from racer.outputs.destination import writing
from racer.racing.replays import ReplayRunner
from racer.racing.runner import Display
from racer.records.recording import read_record, write_ticks
from sim_bridge.errors import require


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
    record = read_record(options.recording)
    ticks = len(record.followed.states)
    if options.csv:
        with writing([options.csv], options.recording):
            write_ticks(record.followed, options.csv)
        print(f"Wrote {ticks:,} ticks to {options.csv}.")
        return
    runner = ReplayRunner(record)
    with options.dashboard(runner.feed()) as (observers, panel), live_view(panel):
        again = runner.run(observers, Display(speed=options.speed * options.shows_dashboard))
    laps = " ".join(f"{lap.time:.3f}" for lap in again.followed.laps) or "none"
    print(f"{runner.check.ticks:,} of {ticks:,} ticks replayed exactly on {again.track_name}. Laps: {laps}.")
