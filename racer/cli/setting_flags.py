"""Turns dataclasses of settings into flags, for parsing and for help."""

import argparse
import re
import warnings
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, is_dataclass
from functools import cache
from pathlib import Path
from types import GenericAlias
from typing import Any, Literal, get_args, get_origin

from pydantic import ConfigDict, TypeAdapter

from racer.config.schema import Config
from racer.config.words import TABLES, item_kind, value_of
from sim_bridge.errors import require
from sim_bridge.settings import kinds_of
from sim_bridge.task.scoring.rewards import REWARD_TERMS

PLACEHOLDERS = {
    "DRIVER": "start_from opponents",
    "TRACK": "track",
    "CAR": "car",
    "TORCS": "torcs",
    "PRESET": "presets",
    "FILE": "config setup",
    "FOLDER": "out",
    "RUN": "resume",
    "ID": "env",
    "HOST:PORT": "connect",
    "ADDRESS": "ray",
    "COMMAND": "launch",
    "DEVICE": "device",
    "PART": "observation",
    "RANGE": "search",
    "NAME=A,B,C": "vary",
    "MODULE:NAME": "callbacks actor critic endings",
    "TERM=WEIGHT": "reward_terms",
    "NAME=VALUE": "options",
}
_PLACEHOLDER_OF = {name: placeholder for placeholder, names in PLACEHOLDERS.items() for name in names.split()}
REWARD_TERM_PATH = "episode.reward_terms"
_WITH_DOCSTRINGS = ConfigDict(use_attribute_docstrings=True)


@dataclass(frozen=True)
class Flag:
    path: str  # the setting's dotted name
    kind: Any

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    @property
    def takes_pairs(self) -> bool:
        return get_origin(self.kind) is dict

    @property
    def spelling(self) -> str:
        return "--" + self.path.removeprefix("sim.").replace("_", "-")

    @property
    def spellings(self) -> list[str]:
        """A switch also has one that turns it off."""
        return [self.spelling, re.sub(r"^(--(?:.*\.)?)", r"\1no-", self.spelling)][: 2 if self.kind is bool else 1]

    @property
    def placeholder(self) -> str:
        item = item_kind(self.kind)
        if get_origin(item) is Literal:
            return "|".join(get_args(item))
        return _PLACEHOLDER_OF.get(self.name) or {int: "N", float: "X"}.get(item, "NAME")

    def _read(self, word: str) -> Any:
        if Path in (self.kind, *get_args(self.kind)):
            return Path(word)
        if not self.takes_pairs:
            return value_of(word, item_kind(self.kind))
        name, _, text = word.rpartition("=")
        require(bool(name), f"An entry of {self.spelling}", word, f"written {self.placeholder}")
        return name, value_of(text, item_kind(self.kind))

    def add_to(self, add_argument: Callable[..., Any], text: str | None = None) -> None:
        common: dict[str, Any] = {"dest": self.path, "default": argparse.SUPPRESS, "help": text}
        if self.kind is bool:
            add_argument(*self.spellings, action=_Switch, nargs=0, **common)
        elif self.takes_pairs:
            add_argument(self.spelling, type=self._read, nargs="+", action="extend", metavar=self.placeholder, **common)
        else:
            count = "*" if get_origin(self.kind) is tuple else None
            add_argument(self.spelling, type=self._read, nargs=count, metavar=self.placeholder, **common)


class _Switch(argparse.Action):
    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option: str | None = None) -> None:
        setattr(namespace, self.dest, option == self.option_strings[0])


def flags_of(settings: type, table: str = "") -> Iterator[Flag]:
    """The preset is no flag, but a command's first word."""
    for name, kind in kinds_of(settings).items():
        path = f"{table}.{name}" if table else name
        if path != "preset" and not (settings is Config and name in TABLES):
            yield Flag(path, kind)
        if path == REWARD_TERM_PATH:
            yield from (Flag(f"{path}.{term}", float) for term in REWARD_TERMS if term != "none")


def setting_flags() -> list[Flag]:
    return [*flags_of(Config), *(flag for name, table in TABLES.items() for flag in flags_of(table, name))]


def _own_descriptions(settings: type) -> dict[str, str]:
    """pydantic takes its options only for a type that holds the dataclass, such as a list."""
    list_of_them: Any = GenericAlias(list, settings)
    adapter: TypeAdapter[Any] = TypeAdapter(list_of_them, config=_WITH_DOCSTRINGS)
    with warnings.catch_warnings(action="ignore"):  # of defaults that JSON cannot hold
        properties = adapter.json_schema()["$defs"][settings.__name__]["properties"]
    return {name: schema["description"] for name, schema in properties.items() if "description" in schema}


@cache
def descriptions(settings: type) -> Mapping[str, str]:
    """The text under each setting, in this class or one that it extends."""
    return ChainMap(*map(_own_descriptions, filter(is_dataclass, settings.__mro__)))
