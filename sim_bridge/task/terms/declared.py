"""A term is a function over many cars that gives a part of the observation, a reward or an ending."""

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.errors import require, unknown
from sim_bridge.task.terms.columns import MirroredColumn, column_names, mirror_of_columns

# What is costly, or not always at hand, and is provided only on demand.
NEEDS = ("ranges", "map", "racing_line", "camera")
OBSERVATION_LIMIT = 10.0  # every observed number is clipped to this size


@dataclass(frozen=True)
class Declaration:
    needs: frozenset[str] = frozenset()
    memory: int = 0
    truncates: bool = False
    picture: bool = False
    sees_opponents: bool | None = None  # None if it does not say
    columns: tuple[str, ...] = ()
    mirror: tuple[MirroredColumn, ...] = ()  # empty if it does not say


def term(
    function: Any = None,
    /,
    *,
    needs: Iterable[str] = (),
    memory: int = 0,
    truncates: bool = False,
    picture: bool = False,
    sees_opponents: bool | None = None,
    columns: Iterable[str] | Mapping[str, str] = (),
) -> Any:
    """A decorator for a term. A function that needs none of these can do without it.

    needs: which of "ranges", "map", "racing_line" and "camera" it reads. The racing line comes with the map.
    memory: how many numbers it keeps per car. It gets them as a second argument, and changes them in place. They
        are 0 at the start of an episode.
    truncates: for an ending, that the episode is cut short, as by a time limit, and not terminated.

    The others are for an observation.

    picture: that it gives uint8 pixels, as cars x height x width x channels.
    sees_opponents: whether it shows other cars. A user's own term that does not say is taken to show them.
    columns: the names of its numbers. As a dict, it also tells what each becomes if left and right are swapped:
        {"speed": "speed", "drift": "-drift", "room_left": "room_right", "room_right": "room_left"}.
    """
    needs = frozenset([needs] if isinstance(needs, str) else needs)
    for need in needs.difference(NEEDS):
        raise unknown("need", str(need), NEEDS)
    if "racing_line" in needs:
        needs |= {"map"}
    require(isinstance(memory, int) and memory >= 0, "memory", memory, "a whole number from 0")
    require(function is None or callable(function), "The argument of term", function, "a function; write needs=[...]")
    require(isinstance(picture, bool), "picture", picture, "True or False")
    require(isinstance(sees_opponents, bool | None), "sees_opponents", sees_opponents, "True or False")
    names = column_names(columns)
    require(not (picture and names), "columns", names, "left out for a picture")
    mirror = mirror_of_columns(columns) if isinstance(columns, Mapping) else ()

    def declare(declared: Any) -> Any:
        declared.term_declaration = Declaration(needs, int(memory), truncates, picture, sees_opponents, names, mirror)
        return declared

    return declare(function) if function else declare


def declaration_of(function: Callable[..., Any]) -> Declaration:
    return getattr(function, "term_declaration", Declaration())


class Term:
    """A term at work in one environment or one race, with its memory."""

    def __init__(self, name: str, function: Callable[..., Any], cars: int) -> None:
        self.name, self._function = name, function
        self.declared = declaration = declaration_of(function)
        self.needs, self.truncates = declaration.needs, declaration.truncates
        shape = (cars,) if declaration.memory == 1 else (cars, declaration.memory)
        self._memory = np.zeros(shape) if declaration.memory else None
        self._latest: Array | None = None

    @property
    def sees_opponents(self) -> bool:
        return bool(self.declared.sees_opponents)

    def reset(self, cars: Array) -> None:
        if self._memory is not None:
            self._memory[cars] = 0

    def __call__(self, subject: Any, moved: Array) -> Array:
        """`subject` is a Cars or a Step. `moved` marks the cars for which it is news; the others stand as they did."""
        if self._memory is None:
            return self._function(subject)
        return self._for_moved(moved, lambda: self._function(subject, self._memory))

    def _for_moved(self, moved: Array, compute: Callable[[], Array]) -> Array:
        """The other cars keep their memory and their latest values."""
        if np.count_nonzero(moved) == len(moved):
            self._latest = compute()
            return self._latest
        remembered = copy.copy(self._memory)
        values = compute()
        if self._memory is not None and remembered is not None:
            self._memory[~moved] = remembered[~moved]
        values[~moved] = 0 if self._latest is None else self._latest[~moved]
        self._latest = values
        return values


def needs_of(terms: Iterable[Term]) -> frozenset[str]:
    return frozenset(need for part in terms for need in part.needs)
