"""A season's results as plain data, and as JSON and CSV files."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from racer.seasons.folder import FORMAT, RACE_TABLE, RESULTS, TABLE, log_file, race_file
from racer.seasons.results import Fixture, RaceResult, TeamResult
from racer.seasons.rules import Round, standings_of
from racer.seasons.season import Season
from racer.spreadsheets import write_csv
from racer.storage import write_text
from sim_bridge.torcs.catalog import Track

Results = dict[str, Any]
RACE_COLUMNS = ("position", "team", "outcome", "grid", "time", "best_lap", "damage", "reason")


def _team_row(result: TeamResult, fixture: Fixture) -> dict[str, Any]:
    row = asdict(result) | {"laps": [asdict(lap) for lap in result.laps]}
    return row | {"log": log_file(fixture, result.team)} if row.pop("has_log") else row | {"log": None}


def _files(race: RaceResult) -> dict[str, str | None]:
    suffixes = {"recording": ".rec", "report": ".html"}
    return {kind: race_file(race.fixture, suffix) if race.took_place else None for kind, suffix in suffixes.items()}


def _race(race: RaceResult) -> dict[str, Any]:
    rows = [_team_row(own, race.fixture) for own in race.teams]
    return {"race": race.fixture.title, **_files(race), "results": rows}


def _round(round: Round, track: Track) -> dict[str, Any]:
    races = {race.teams[0].team: race for race in round.qualifying}
    qualifying = [
        _team_row(own, races[own.team].fixture) | {"position": rank if own.started else None} | _files(races[own.team])
        for rank, own in enumerate(round.qualifying_order(), 1)
    ]
    return {
        "track": track.name,
        "title": track.title,
        "qualifying": qualifying,
        "heats": [_race(heat) for heat in round.heats],
        "final": _race(round.finals[0]) if round.finals else None,
    }


def results_of(season: Season, rounds: Sequence[Round]) -> Results:
    settings = season.settings
    table = standings_of(list(season.teams), rounds, settings.points)
    standings = [
        {"position": position, "team": own.team, "points": own.points, "rounds": [s._asdict() for s in own.scores]}
        for position, own in enumerate(table, 1)
    ]
    shown = ("title", "car", "laps", "qualifying_laps", "heat_size", "noisy", "seed")
    return {
        "format": FORMAT,
        **{name: getattr(settings, name) for name in shown},
        "torcs": Path(settings.torcs).name,
        "points": [float(points) for points in settings.points],
        "standings": standings,
        "rounds": [_round(round, track) for round, track in zip(rounds, season.tracks, strict=True)],
    }


def races_in(round: dict[str, Any]) -> list[dict[str, Any]]:
    """Its qualifying as one race, then its heats and its final."""
    return [{"race": "Qualifying", "results": round["qualifying"]}, *round["heats"], *filter(None, [round["final"]])]


def write_tables(results: Results, folder: Path) -> None:
    rounds = list(enumerate(results["rounds"], 1))
    write_csv(
        folder / TABLE,
        ["position", "team", "points", *(f"round {number} ({own['track']})" for number, own in rounds)],
        (
            [row["position"], row["team"], row["points"], *(score["points"] for score in row["rounds"])]
            for row in results["standings"]
        ),
    )
    write_csv(
        folder / RACE_TABLE,
        ["round", "track", "race", *RACE_COLUMNS, "laps"],
        (
            [number, own["track"], race["race"], *map(row.get, RACE_COLUMNS), len(row["laps"])]
            for number, own in rounds
            for race in races_in(own)
            for row in race["results"]
        ),
    )
    write_text(folder / RESULTS, json.dumps(results, indent=1) + "\n")  # last, so that it tells of a whole season
