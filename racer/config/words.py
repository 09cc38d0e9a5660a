"""Reads a setting's value from a word of the command line."""

from contextlib import suppress
from dataclasses import is_dataclass
from typing import Any, get_args, get_origin

from racer.config.learners import Learning
from racer.config.schema import Config
from sim_bridge.settings import kinds_of

TABLES: dict[str, type] = {name: kind for name, kind in kinds_of(Config).items() if is_dataclass(kind)}  # type: ignore[misc]
TABLES["learner"] = Learning  # which has the settings of all algorithms
_TRUTHS = {"true": True, "false": False}


def item_kind(kind: Any) -> Any:
    """The type of a list's items or a table's values, and otherwise the type itself."""
    if get_origin(kind) is dict:
        return get_args(kind)[1]
    return get_args(kind)[0] if get_origin(kind) is tuple else kind


def kind_at(path: str) -> Any:
    """The type of one value of the setting with this dotted name. Any if there is none."""
    table, _, rest = path.replace("-", "_").partition(".")
    kinds, name = (kinds_of(TABLES[table]), rest.partition(".")[0]) if table in TABLES else (kinds_of(Config), table)
    return item_kind(kinds.get(name, Any))


def value_of(word: str, kind: Any) -> Any:
    """A word that does not fit comes back as it is, for the setting's check to name."""
    if kind in (bool, Any) and word.lower() in _TRUTHS:
        return _TRUTHS[word.lower()]
    if kind in (int, float, Any):
        for number in (int, float):
            with suppress(ValueError):
                return number(word)
    return word
