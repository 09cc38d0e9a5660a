"""racer list"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from tyro.conf import Positional

from racer.cli.race_options import TorcsName
from racer.cli.terminal import notes, parse, print_table
from racer.config.presets import PRESETS
from racer.drivers.driver import load
from racer.drivers.shipped import shipped_names
from sim_bridge.errors import RacerError
from sim_bridge.torcs import catalog
from sim_bridge.torcs.install import STOCK, find_torcs


@dataclass(frozen=True)
class Options:
    """Show what can be named on the command line."""

    kind: Positional[Literal["all", "tracks", "cars", "robots", "presets", "drivers"]] = "all"
    torcs: TorcsName = STOCK
    """Whose tracks, cars and robots: 1.3.7, 1.3.4 or the folder of your own TORCS."""


def _robots(torcs: str) -> list[tuple[object, ...]]:
    modules = dict.fromkeys(robot.module for robot in catalog.robots(torcs))
    return [
        (module, ", ".join(f"{robot.slot}: {robot.car}" for robot in catalog.robots(torcs) if robot.module == module))
        for module in modules
    ]


def _drivers(torcs: str) -> list[tuple[object, ...]]:
    rows: list[tuple[object, ...]] = []
    for driver in map(load, shipped_names()):
        knows_its_tracks = driver.maps or "camera" in driver.interface.observation
        where = ", ".join(driver.tracks) if knows_its_tracks else "any"
        rows.append((driver.name, driver.car, where, "yes" if driver.has_racecraft else "no"))
    return rows


TABLES: dict[str, tuple[list[str], Callable[[str], list[tuple[object, ...]]]]] = {
    "tracks": (
        ["Track", "Category", "Title"],
        lambda torcs: [(track.name, track.category, track.title) for track in catalog.tracks(torcs).values()],
    ),
    "cars": (["Car", "Title"], lambda torcs: list(catalog.cars(torcs).items())),
    "robots": (["Robot", "Slots and their cars"], _robots),
    "presets": (["Preset", "What it is"], lambda torcs: [(name, preset.summary) for name, preset in PRESETS.items()]),
    "drivers": (["Shipped driver", "Car", "Track", "Sees other cars"], _drivers),
}


def run(arguments: list[str]) -> None:
    options = parse(Options, "list", arguments)
    wanted, torcs = options.kind, options.torcs
    if torcs != STOCK:
        find_torcs(torcs)  # a mistake in it is an error, even where a missing engine is only a remark
    for kind, (headings, rows) in TABLES.items():
        try:
            if wanted in ("all", kind):
                print_table(headings, rows(torcs))
        except RacerError as error:
            if wanted != "all":
                raise
            notes.print(f"No {kind}: {error}")
