"""racer report"""

from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from racer.cli.terminal import (
    DriverName,
    DriverNames,
    File,
    TrackName,
    parse,
)
from racer.training.signals import ending_at_once


@dataclass(frozen=True)
class Options:
    """Write one self-contained HTML page about runs or drivers."""

    sources: Positional[DriverNames]
    """Run folders or drivers; up to 12. The first is the one whose lap is analysed."""
    out: File = Path("report.html")
    """The page to write."""
    track: TrackName = ""
    """The track of that lap; by default the first driver's own."""
    against: DriverName = ""
    """A driver or robot:NAME to compare the lap with; by default the second source, or the best robot."""


def run(arguments: list[str]) -> None:
    options = parse(Options, "report", arguments)
    with ending_at_once():
        from racer.outputs.report.page import write_report  # matplotlib is slow to import

    write_report(options.sources, options.out, options.track, options.against)
    print(f"Wrote {options.out}")
