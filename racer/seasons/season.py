"""A season file, read and checked. Reading it runs no team's code."""

from contextlib import chdir
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from racer.config.file import read_values
from racer.consent import require_consent
from racer.seasons.teams import Entry, Team, requests_of, teams_of
from sim_bridge.errors import RacerError, require
from sim_bridge.field.naming import LONGEST_NAME
from sim_bridge.settings import overlay
from sim_bridge.torcs.catalog import Track, find_car, find_track
from sim_bridge.torcs.install import STOCK, torcs_reference
from sim_bridge.torcs.preflight import preflight
from sim_bridge.torcs.race import MOST_LAPS, Race, ScrCar

LARGEST_HEAT = 8
MOST_TRACKS = 100
QUALIFYING_LAPS = 3
Laps = Annotated[int, Field(ge=1, le=MOST_LAPS)]
Seconds = Annotated[float, Field(ge=1, le=3600)]
EXAMPLES = {
    "car": 'car, such as car = "car1-ow1"',
    "tracks": 'tracks, such as tracks = ["corkscrew", "g-track-2"]',
    "laps": "laps, such as laps = 3",
    "teams": 'a table [teams], with lines such as "Red Team" = "red/driver.py"',
}


@dataclass(frozen=True)
class Settings:
    """The names that a season file may use."""

    car: str = ""
    tracks: Annotated[tuple[str, ...], Field(min_length=1, max_length=MOST_TRACKS)] = ()
    laps: Laps = 1
    teams: dict[str, Any] = field(default_factory=dict)
    title: str = ""
    qualifying_laps: Laps = QUALIFYING_LAPS  # by default no more than `laps`
    heat_size: Annotated[int, Field(ge=2, le=LARGEST_HEAT)] = LARGEST_HEAT
    points: tuple[Annotated[float, Field(ge=0, le=1e6)], ...] = (25, 18, 15, 12, 10, 8, 6, 4, 2, 1)
    noisy: bool = False
    seed: Annotated[int, Field(ge=0, le=10**9)] = 0  # of the noise, the lots and the teams' random numbers
    torcs: str = STOCK
    start_seconds: Seconds = 30  # that a team's program may take to start
    reply_seconds: Seconds = 10  # and to answer


@dataclass(frozen=True)
class Season:
    file: Path
    settings: Settings  # with the car and the TORCS in their stored spelling
    tracks: tuple[Track, ...]
    teams: dict[str, Team]


def _settings_in(values: dict[str, Any]) -> Settings:
    settings = overlay(Settings(), values)
    for name in settings.teams:
        if name.replace("-", "_") in (own.name for own in fields(Settings)):
            raise RacerError(f"{name} stands below [teams], which makes it a team. Move it above that line.")
    for name, example in EXAMPLES.items():
        if not values.get(name):
            raise RacerError(f"A season needs {example}.")
    most = settings.heat_size**2  # so that every heat's winner has a seat in the final
    require(len(settings.teams) <= most, "The number of teams", len(settings.teams), f"at most {most}")
    points = list(settings.points)
    require(bool(points) and points == sorted(points, reverse=True), "points", points, "a list that falls: [10, 6, 4]")
    if not {"qualifying_laps", "qualifying-laps"} & set(values):
        settings = replace(settings, qualifying_laps=min(settings.laps, QUALIFYING_LAPS))
    torcs = torcs_reference(settings.torcs)
    return replace(settings, torcs=torcs, car=find_car(settings.car, torcs))


def _entry(name: str, given: Any) -> Entry:
    fitting = bool(name.strip()) and len(name) <= LONGEST_NAME and name.isprintable()
    require(fitting, "The team name", name, f"printable text of 1 to {LONGEST_NAME} letters")
    entry = overlay(Entry(), given if isinstance(given, dict) else {"driver": given}, f"teams.{name}.")
    if not entry.driver.strip():
        raise RacerError(f'The team {name} has no driver. Give it one, such as driver = "champion".')
    return replace(entry, driver=entry.driver.strip())


def _checked_track(name: str, settings: Settings) -> Track:
    track = find_track(name, settings.torcs)
    grid = tuple(ScrCar(settings.car, slot) for slot in range(min(len(settings.teams), settings.heat_size)))
    preflight(Race(track, grid, max(settings.laps, settings.qualifying_laps)))
    return track


def read_season(file: Path) -> Season:
    values, place = read_values(file), file.absolute()
    with chdir(place.parent):  # every path in the file starts here
        try:
            settings = _settings_in(values)
            entries = {name: _entry(name, given) for name, given in settings.teams.items()}
            tracks = tuple(_checked_track(name, settings) for name in settings.tracks)
        except RacerError as error:
            raise RacerError(f"{file}: {error}") from None
        require_consent(file, [request for entry in entries.values() for request in requests_of(entry)])
        teams = teams_of(entries, settings.car, [track.name for track in tracks], settings.torcs)
    return Season(place, replace(settings, title=settings.title or file.stem), tracks, teams)
