"""What each team has entered. The current folder is the season file's."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from racer.consent import import_request, requests_in
from racer.drivers.driver import find_driver
from racer.racing.equal_cars import robot_in
from racer.storage import load_tree
from sim_bridge.errors import RacerError
from sim_bridge.field.entrants import ClientEntrant, Entrant, FileEntrant, RobotEntrant, ScriptedEntrant
from sim_bridge.field.naming import entrant_of
from sim_bridge.notices import warn_once
from sim_bridge.pilots.client import has_fixed_port
from sim_bridge.torcs.catalog import Robot
from sim_bridge.torcs.livery import load_livery

OWN_PART = re.compile(r"[\w.]+:[\w.]+")  # MODULE:NAME


@dataclass(frozen=True)
class Entry:
    driver: str = ""
    livery: str = ""


@dataclass(frozen=True)
class Team:
    name: str
    driver: str  # as the season file has it
    absence: str = ""  # why it cannot start any race
    built_in: Entrant | None = None  # a robot or scripted; every other driver gets a process of its own
    folder: Path = Path()  # that process's current one
    files: tuple[Path, ...] = ()  # that its driver names
    homes: tuple[Path, ...] = ()  # the folders in which its code may find more
    is_client: bool = False
    has_fixed_port: bool = False
    livery: bytes = b""


class _Saved(Entrant):
    """A saved driver that stays unread, since reading it may import its owner's code."""

    file: Path

    def __init__(self, text: str) -> None:
        self.file, name = find_driver(text)
        super().__init__(name)
        tree = load_tree(self.file, "driver")
        self.own_parts = list(_own_parts([tree.get("interface"), tree.get("policy")]))
        self.trained_in, self.trained_on = str(tree.get("car", "")), tree.get("tracks", [])


def _own_parts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _own_parts(item)
    elif isinstance(value, str) and OWN_PART.fullmatch(value):
        yield value


def requests_of(entry: Entry) -> list[str]:
    # A livery is read as a set-up is: freely if it came along.
    requests = requests_in({"opponents": entry.driver, "setup": entry.livery}, Path.cwd())
    with suppress(RacerError, OSError):  # then nothing of it will run
        if isinstance(entrant := entrant_of(entry.driver, _Saved), _Saved):
            requests += map(import_request, entrant.own_parts)
    return requests


def _files_in_command(words: list[str]) -> Iterator[Path]:
    for word in words[0 if "/" in words[0] else 1 :]:
        for path in (Path(word.rpartition("=")[2]), Path(word.replace(".", "/") + ".py")):  # the second, for -m
            with suppress(OSError):
                if path.name and path.exists():
                    yield path.absolute()


def _warn_if_unsuited(team: str, saved: _Saved, car: str, tracks: Sequence[str]) -> None:
    """It may still race, but it puts the other cars at risk too."""
    if saved.trained_in and saved.trained_in != car:
        warn_once(f"The driver of {team} was trained in {saved.trained_in}, so it may crash in {car}.")
    if isinstance(saved.trained_on, list) and len(saved.trained_on) == 1:
        own = Path(str(saved.trained_on[0])).name
        if others := ", ".join(track for track in tracks if track != own):
            warn_once(f"The driver of {team} was trained only on {own}, so it may crash on {others}.")


def _team_of(name: str, driver: str, car: str, tracks: Sequence[str]) -> Team:
    team = Team(name, driver, folder=Path.cwd())
    try:
        entrant = entrant_of(driver, _Saved).called(name, by_user=True)
    except (RacerError, OSError) as error:
        return replace(team, absence=str(error))
    if isinstance(entrant, RobotEntrant | ScriptedEntrant):
        return replace(team, built_in=entrant)
    if isinstance(entrant, ClientEntrant):
        files = tuple(_files_in_command(entrant.words))
        scripts = [file for file in files if file != Path(entrant.words[0]).absolute()] or files  # not an interpreter
        homes = tuple(file if file.is_dir() else file.parent for file in scripts) or (Path.cwd(),)
        return replace(team, files=files, homes=homes, is_client=True, has_fixed_port=has_fixed_port(entrant.words))
    assert isinstance(entrant, FileEntrant | _Saved)
    file = entrant.file.resolve()
    if isinstance(entrant, FileEntrant):
        return replace(team, folder=file.parent, files=(file,), homes=(file.parent,))
    _warn_if_unsuited(name, entrant, car, tracks)
    return replace(team, files=(file,), homes=(Path.cwd(),) if entrant.own_parts else ())


def _livery_of(name: str, entry: Entry) -> bytes:
    try:
        return load_livery(Path(entry.livery).expanduser()) if entry.livery else b""
    except RacerError as error:
        warn_once(f"{name} races without its livery. {error}")
        return b""


def teams_of(entries: Mapping[str, Entry], car: str, tracks: Sequence[str], torcs: str) -> dict[str, Team]:
    """A driver that is missing only keeps its team from starting. A robot in another car is the file's mistake."""
    teams: dict[str, Team] = {}
    taken: list[Robot] = []
    for name, entry in entries.items():
        team = replace(_team_of(name, entry.driver, car, tracks), livery=_livery_of(name, entry))
        if isinstance(team.built_in, RobotEntrant):
            team = replace(team, built_in=robot_in(car, team.built_in, taken, torcs))
        teams[name] = team
    return teams
