"""racer compare"""

import json
from dataclasses import dataclass
from typing import Any

from tyro.conf import Positional

from racer.cli.race_options import TorcsName
from racer.cli.terminal import CarName, DriverNames, TrackNames, notes, parse, print_table, printable
from racer.comparison.comparing import compared
from racer.comparison.races import Terms
from racer.records.standings import laps_text
from sim_bridge.settings import overlay

# The heading, how a figure is written, and how a driver is better.
WORDS = {
    "pace": ("Mean lap (s)", "{:.3f}", "is {:.3f} s a lap faster than"),
    "wins": ("Wins", "{:.0%}", "wins more races than"),
    "damage": ("Damage", "{:.0f}", "takes {:.0f} less damage a race than"),
    "void_laps": ("Void laps", "{:.0%}", "voids fewer laps than"),
    "finishes": ("Finishes", "{:.0%}", "finishes more races than"),
}


@dataclass(frozen=True)
class Options:
    """Race drivers against each other in equal cars, from every place on the grid and with several seeds. It gives
    pace, wins, damage and void laps with 95% intervals, and says when a difference may be chance."""

    drivers: Positional[DriverNames]
    """Two or more of: a run folder, a shipped driver, FILE.py, client:COMMAND, scripted or robot:NAME."""
    track: TrackNames = ()
    """Tracks; by default one that all were trained on."""
    car: CarName = ""
    """Everyone's car; by default the one that they were trained in."""
    laps: int = Terms.laps
    """Laps per race."""
    seeds: int = Terms.seeds
    """How many. Each spaces the grid anew, and has one race per driver and track."""
    seed: int = Terms.seed
    """The first of them."""
    noisy: bool = False
    """Noisy range finders, as with the patched TORCS's -noisy."""
    torcs: TorcsName = ""
    """1.3.7, 1.3.4 or the folder of your own TORCS; by default what the drivers were trained for."""
    json: bool = False
    """Print one JSON object."""


def _figure(estimate: dict[str, Any], form: str) -> str | None:
    if estimate["low"] is None:
        return None if estimate["mean"] is None else form.format(estimate["mean"])
    return f"{form} ({form} to {form})".format(estimate["mean"], estimate["low"], estimate["high"])


def _verdict(row: dict[str, Any]) -> str:
    other = next(name for name in row["drivers"] if name != row["better"])
    claim = f"{row['better']} {WORDS[row['measure']][2].format(abs(row['difference']))} {other}"
    judgement = "That may be chance" if row["may_be_chance"] else "That is unlikely to be chance"
    return f"{claim}. {judgement} (p = {row['p_value']:.2g})."


def _remarks(part: dict[str, Any], seeds: int) -> list[str]:
    samples, needed = part["samples"], part["samples_needed"]
    remarks = [_verdict(row) for row in part["differences"] if row["better"]] or ["These races show no difference."]
    if samples < seeds:
        remarks.append(f"Only {samples} of the {seeds} seeds gave races of their own; the others repeated those.")
    if samples < needed:
        remarks.append(f"It takes {needed} differing seeds to rule out chance, so give more --seeds.")
    for row in part["drivers"]:
        if (timed := row["pace"]["samples"]) < samples:
            remarks.append(f"{row['driver']} has a pace in only {timed} of {samples} seeds, since it did not finish.")
    return remarks


def _print_part(part: dict[str, Any], whole: dict[str, Any]) -> None:
    rows = [[row["driver"], *(_figure(row[name], WORDS[name][1]) for name in WORDS)] for row in part["drivers"]]
    laps = laps_text(whole["laps"])
    title = f"{', '.join(part['tracks'])} in {whole['car']}: {part['races']} races of {laps}, with 95% intervals"
    print_table(["Driver", *(words[0] for words in WORDS.values())], rows, printable(title))
    print(*map(printable, _remarks(part, whole["seeds"])), sep="\n")


def _tell(done: int, races: int) -> None:
    if notes.is_terminal:
        notes.file.write(f"Race {done} of {races}\r" if done < races else f"{'':24}\r")


def run(arguments: list[str]) -> None:
    options = parse(Options, "compare", arguments)
    terms = overlay(Terms(), {name: getattr(options, name) for name in vars(Terms())}, "--")
    whole = compared(options.drivers, terms, _tell)
    if options.json:
        print(json.dumps(whole))
        return
    for part in whole["by_track"]:
        _print_part(part, whole)
        print()
    _print_part(whole, whole)
