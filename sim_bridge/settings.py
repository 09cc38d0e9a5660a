"""Lays users' values over frozen dataclasses, and names whatever does not fit."""

import math
import sys
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from numbers import Integral, Real
from os import PathLike
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from sim_bridge.errors import RacerError, require, unknown
from sim_bridge.plugins import name_of

Values = Mapping[str, Any]
Settings = TypeVar("Settings")
_EXPECTED = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_LIMITS = ("_limit", "_time", "patience")  # for settings whose names end so, inf means never
LARGEST_INTEGER = 2**63 - 1  # numpy's and TOML's


def merged(*layers: Values) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for layer in layers:
        for written, value in layer.items():
            name = written.replace("-", "_")
            both_tables = isinstance(value, Mapping) and isinstance(result.get(name), Mapping)
            result[name] = merged(result[name], value) if both_tables else value
    return result


def _convert(value: Any, kind: Any, name: str) -> Any:
    if get_origin(kind) is tuple:
        items = value if isinstance(value, list | tuple | np.ndarray) else [value]
        return tuple(_convert(item, get_args(kind)[0], name) for item in items)
    if get_origin(kind) is dict:
        require(isinstance(value, Mapping), name, value, "a table")
        return dict(value)
    if kind is str and callable(value):
        return name_of(value)
    if get_origin(kind) is Literal:
        if not isinstance(value, str) or value.lower() not in get_args(kind):
            raise unknown(name, str(value), get_args(kind))
        return value.lower()
    is_number = isinstance(value, Real) and not isinstance(value, bool) and value == value
    if kind is float and is_number and value == math.inf and name.endswith(_LIMITS):
        return math.inf
    if kind in (int, float) and is_number:
        largest = LARGEST_INTEGER if isinstance(value, Integral) or kind is int else sys.float_info.max
        require(abs(value) <= largest, name, value, f"a finite number, at most {largest:.1g}")
    if kind is float and is_number:
        return float(value)
    if kind is int and is_number and (isinstance(value, Integral) or float(value).is_integer()):
        return int(value)
    if (kind is bool and isinstance(value, bool | np.bool_)) or (kind is str and isinstance(value, str | PathLike)):
        require("\0" not in str(value), name, value, "text without a NUL")
        return kind(value)
    raise RacerError(f"{name} is {value!r}, but must be {_EXPECTED[kind]}.")


def overlay(base: Settings, values: Mapping[str, Any], prefix: str = "") -> Settings:
    """A copy of the dataclass with these values. A nested mapping goes to a nested dataclass."""
    assert is_dataclass(base) and not isinstance(base, type)
    kinds = get_type_hints(type(base))
    changes = {}
    for written, value in values.items():
        name = written.replace("-", "_")
        if name not in kinds:
            homes = [
                f"{group}.{field.name}"
                for group in kinds
                if is_dataclass(kinds[group])
                for field in fields(kinds[group])
            ]
            exact = [prefix + home for home in homes if home.endswith(f".{name}")]
            raise unknown("setting", prefix + written, exact or [prefix + known for known in [*kinds, *homes]])
        if not is_dataclass(kinds[name]):
            changes[name] = _convert(value, kinds[name], prefix + name)
        elif isinstance(value, Mapping):
            changes[name] = overlay(getattr(base, name), value, f"{prefix}{name}.")
        else:
            raise RacerError(f"{prefix}{name} is {value!r}, but must be a table of settings, written [{prefix}{name}].")
    return replace(base, **changes)


def share_out(values: Mapping[str, Any], *groups: Any) -> list[Any]:
    """Gives each keyword argument to the dataclass that has a field of its name."""
    names = [{field.name for field in fields(group)} for group in groups]
    for name in values:
        if not any(name in own for own in names):
            raise unknown("setting", name, set().union(*names))
    return [
        overlay(group, {name: values[name] for name in own & set(values)})
        for group, own in zip(groups, names, strict=True)
    ]
