"""From the DRIVER that a user gives to an entrant, and a name of its own for each car."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.metadata import entry_points
from itertools import count
from pathlib import Path
from typing import Any

from sim_bridge.errors import RacerError, require
from sim_bridge.field.entrants import (
    ClientEntrant,
    Entrant,
    FileEntrant,
    FunctionEntrant,
    PersonEntrant,
    RobotEntrant,
    ScriptedEntrant,
)
from sim_bridge.torcs.catalog import names_a_robot
from sim_bridge.torcs.install import has_engine

LONGEST_NAME = 100
Loader = Callable[[Any], Entrant]  # for what only the learning side can read: saved drivers and recordings


def _installed_loader(given: Any) -> Entrant:
    (loader,) = entry_points(group="sim_bridge.entrants", name="saved")
    return loader.load()(given)


def split_name(text: str) -> tuple[str, str]:
    """NAME=DRIVER as its two parts. The name is "" where there is none: a path or a command may hold a = too."""
    name, equals, driver = text.partition("=")
    is_a_path = os.path.exists(os.path.expanduser(text)) or ("/" in name and text.startswith((".", "/", "~")))
    if not equals or is_a_path or name.lower().startswith("client:"):
        return "", text
    require(bool(name.strip() and driver.strip()), "The driver", text, "written NAME=DRIVER, with both parts")
    return name.strip(), driver.strip()


def _with_name(entrant: Entrant, name: str) -> Entrant:
    fitting = isinstance(name, str) and 0 < len(name) <= LONGEST_NAME and name.isprintable()
    require(fitting, "The name", name, f"printable text of 1 to {LONGEST_NAME} letters")
    return entrant.called(name, by_user=True)


def _entrant_named(text: str, loader: Loader) -> Entrant:
    lower, path = text.lower(), Path(text).expanduser()
    if lower == "scripted":
        return ScriptedEntrant(lower)
    if lower == "human" and not any(path.glob("**/*.safetensors")):
        return PersonEntrant(lower)
    if lower.startswith("client:"):
        return ClientEntrant(text.partition(":")[2])
    if lower.startswith("robot:") or (has_engine() and names_a_robot(text) and not any(path.glob("**/*.safetensors"))):
        return RobotEntrant(lower.removeprefix("robot:"))
    if lower.endswith(".py") and not path.is_dir():
        return FileEntrant(path)
    return loader(text)


def entrant_of(given: Any, loader: Loader = _installed_loader) -> Entrant:
    if isinstance(given, Entrant):
        return given
    if isinstance(given, Path):
        return _entrant_named(str(given), loader)
    if isinstance(given, str):
        name, driver = split_name(given)
        entrant = _entrant_named(driver, loader)
        return _with_name(entrant, name) if name else entrant
    if hasattr(given, "predict"):
        raise RacerError("A policy needs its environment's settings to race: give racer.Driver.from_policy(it, env).")
    return FunctionEntrant(given) if callable(given) else loader(given)


def entrants_of(given: Any, loader: Loader = _installed_loader) -> list[Entrant]:
    """For one driver, a list of them, or a dict of them by name."""
    if isinstance(given, Mapping):
        return [_with_name(entrant_of(driver, loader), name) for name, driver in given.items()]
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [entrant_of(driver, loader) for driver in several]


def _with_folder(entrant: Entrant, others: Sequence[Entrant]) -> str:
    """Five teams' client.py go by their folders."""
    namesakes = [other.file for other in others if other.name == entrant.name and other.source != entrant.source]
    if entrant.is_named_by_user or not entrant.file or not any(namesakes):
        return entrant.name
    parts = entrant.file.absolute().parts
    rest = [file.absolute().parts for file in namesakes if file]
    differing = (parts[-depth] for depth in range(2, len(parts)) if any(own[-depth:] != parts[-depth:] for own in rest))
    folder = next(differing, "")
    return f"{folder}/{entrant.name}" if folder else entrant.name


def with_distinct_names(entrants: Sequence[Entrant]) -> list[Entrant]:
    """The first of several that share a name keeps it, and the others are numbered."""
    chosen = Counter(entrant.name for entrant in entrants if entrant.is_named_by_user)
    if repeated := [name for name, times in chosen.items() if times > 1]:
        raise RacerError(f"Two cars are called {repeated[0]}. Give each NAME=DRIVER a name of its own.")
    taken, distinct = set(chosen), []
    for entrant in entrants:
        if not entrant.is_named_by_user:
            plain = _with_folder(entrant, entrants)
            names = (f"{plain} {number}" if number > 1 else plain for number in count(1))
            entrant = entrant.called(next(name for name in names if name not in taken))
            taken.add(entrant.name)
        distinct.append(entrant)
    return distinct
