"""racer league"""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import Positional, arg

from racer.cli.terminal import notes, parse, print_table, printable
from racer.seasons.folder import INDEX, log_file
from racer.seasons.race import track_of
from racer.seasons.results import QUALIFYING, RaceResult
from racer.seasons.running import default_folder, run_season
from racer.seasons.season import Season
from racer.seasons.tables import Results


@dataclass(frozen=True)
class Options:
    """Run a season: on each track a qualifying, heats and a final. Repeat the command to resume it. A season that
    runs the teams' programs needs --trust."""

    season: Positional[Annotated[Path, arg(metavar="SEASON.toml")]]
    """A file with car, tracks, laps, and a table [teams] from each name to a DRIVER."""
    out: Annotated[Path | None, arg(metavar="FOLDER")] = None
    """Where the results, the recordings and the pages go; by default runs/SEASON."""
    json: bool = False
    """Print the content of results.json in place of the table."""


def _outcome(race: RaceResult) -> str:
    first = race.teams[0]
    if race.fixture.stage != QUALIFYING:
        return f"{first.team} won" if first.finished else "nobody finished"
    return f"{first.best_lap:.3f} s" if first.best_lap else "no valid lap" if first.laps else first.outcome


def _score(score: dict[str, Any]) -> str:
    return f"{score['points']} (P{score['position']})" if score["position"] else score["outcome"]


def _print_standings(results: Results) -> None:
    rows = [
        (own["position"], own["team"], str(own["points"]), *map(_score, own["rounds"])) for own in results["standings"]
    ]
    print_table(["", "Team", "Points", *(printable(round["track"]) for round in results["rounds"])], rows)


def run(arguments: list[str]) -> None:
    options = parse(Options, "league", arguments)
    file = options.season.expanduser()
    out = options.out.expanduser() if options.out else default_folder(file)

    def tell(season: Season, race: RaceResult, is_old: bool) -> None:
        fixture = race.fixture
        line = f"{track_of(season, fixture).name}, {fixture.title}: {_outcome(race)}"
        notes.print(printable(line + " (from before)" * is_old))
        for own in race.teams:
            if own.reason:
                fault = f"  {own.team} {own.outcome}. {own.reason} See {out / log_file(fixture, own.team)}"
                notes.print(printable(fault), style="yellow")

    try:
        results = run_season(file, out, tell)
    except KeyboardInterrupt:
        with suppress(OSError):  # the terminal may be gone
            notes.print("Stopped. Repeat the command to resume.")
        raise
    if options.json:
        print(json.dumps(results))
    else:
        _print_standings(results)
        print(printable(f"The season's page is {out / INDEX}"))
