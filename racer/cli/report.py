"""racer report"""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from racer.cli.race_options import TorcsName
from racer.cli.terminal import (
    CarName,
    DriverName,
    DriverNames,
    File,
    OptionalFile,
    TrackName,
    parse,
)
from racer.training.signals import ending_at_once


@dataclass(frozen=True)
class Options:
    """Write one self-contained HTML page about runs or drivers."""

    sources: Positional[DriverNames]
    """Run folders, drivers or recordings; up to 12. The first is the one whose race is analysed."""
    out: File = Path("report.html")
    """The page to write."""
    track: TrackName = ""
    """The track of that lap; by default the first driver's own."""
    against: DriverName = ""
    """A driver, robot, recording or car of the race to compare the lap with; by default the second source, the best
    opponent, or the best robot."""
    follow: Annotated[str, arg(metavar="NAME")] = ""
    """In a recording, the car to analyse, in place of the one that it follows."""
    car: CarName = ""
    """Everyone's car. By default all get the first driver's own, but a saved opponent keeps its own."""
    torcs: TorcsName = ""
    """1.3.7, 1.3.4 or the folder of your own TORCS; by default what the first driver was trained for."""
    setup: OptionalFile = None
    """A TORCS car set-up file for the first driver, and for the one that it is compared with unless that is a robot."""
    fuel: float = 0
    """Litres at the start, for the same two; by default each one's own load, or a full tank."""
    laps: int = 5
    """Laps to race."""
    lap: int = 0
    """The lap to analyse: 1 is the one from rest, and 0 the best."""
    opponents: DriverNames = ()
    """Robots by name, or other drivers, in grid order. NAME=DRIVER names a car."""
    grid: int = 1
    """The first driver's place on the grid."""


def run(arguments: list[str]) -> None:
    options = parse(Options, "report", arguments)
    with ending_at_once():
        from racer.outputs.report.page import Choices, write_report  # Plotly is slow to import

    choices = Choices(**{field.name: getattr(options, field.name) for field in fields(Choices)})
    write_report(options.sources, options.out, choices)
    print(f"Wrote {options.out}")
