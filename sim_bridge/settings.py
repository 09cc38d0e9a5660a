"""Lays users' values over frozen dataclasses. pydantic checks each against its annotation.

A dataclass may have `removed`, which maps the name of a former setting to its upgrade step, and a method
`chosen_by(values)`, which gives the settings of another class to lay these values over.
"""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from sim_bridge.errors import RacerError, require, unknown
from sim_bridge.plugins import name_of

Values = Mapping[str, Any]
Settings = TypeVar("Settings")
LARGEST_INTEGER = 2**63 - 1  # numpy's and TOML's
_LIMITS = ("_limit", "_time", "patience")  # for settings whose names end so, inf means never
_STRICT = ConfigDict(strict=True, allow_inf_nan=False)
# By the type of pydantic's error.
_EXPECTED = {
    "bool_type": "true or false",
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "string_type": "text",
    "dict_type": "a table",
    "greater_than": "above {gt:g}",
    "greater_than_equal": "{ge:g} or more",
    "too_short": "a list of {min_length} or more",
    "too_long": "a list of at most {max_length}",
}


def table_of(values: Values, name: str) -> Values:
    """Empty where it is missing or is no table, which `overlay` reports."""
    return values[name] if isinstance(values.get(name), Mapping) else {}


def merged(*layers: Values) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for layer in layers:
        for written, value in layer.items():
            name = written.replace("-", "_") if isinstance(written, str) else written  # or a user's own term
            both_tables = isinstance(value, Mapping) and isinstance(result.get(name), Mapping)
            result[name] = merged(result[name], value) if both_tables else value
    return result


def _leaves(table: Values, prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in merged(table).items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", list(value) if isinstance(value, tuple) else value


def flattened(values: Values) -> dict[str, Any]:
    """By dotted names, such as learner.gamma."""
    return dict(_leaves(values, ""))


def nested(flat: Values) -> dict[str, Any]:
    """From dotted names. Any dot after the second belongs to the name of a user's own term."""
    layers = []
    for path, value in flat.items():
        for name in reversed(path.split(".", 2)):
            value = {name: value}
        layers.append(value)
    return merged(*layers)


@cache
def kinds_of(settings: type, with_ranges: bool = False) -> dict[str, Any]:
    """The annotation of each field."""
    hints = get_type_hints(settings, include_extras=with_ranges)
    return {field.name: hints[field.name] for field in fields(settings)}


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation, config=_STRICT)


def _plain(value: Any, kind: Any, name: str) -> Any:
    """Users also give arrays, paths, functions, capitals, 1e4 for a count, and one item for a list."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin is tuple:
        items = value if isinstance(value, list | tuple | np.ndarray) else [value]
        return tuple(_plain(item, inner[0], name) for item in items)
    if origin is dict and isinstance(value, Mapping):
        return {_plain(key, inner[0], name): _plain(item, inner[1], name) for key, item in value.items()}
    if isinstance(value, np.generic):
        value = value.item()
    if kind is str and isinstance(value, os.PathLike):
        value = os.fspath(value)
    if kind is str and callable(value):
        value = name_of(value)
    if kind is int and isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, int):
        require(abs(value) <= LARGEST_INTEGER, name, value, f"a finite number, at most {LARGEST_INTEGER:.1g}")
    if isinstance(value, str):
        require("\0" not in value, name, value, "text without a NUL")
    return value.lower() if origin is Literal and isinstance(value, str) else value


def _explained(error: ValidationError, adapter: TypeAdapter[Any], name: str) -> RacerError:
    fault, schema = error.errors()[0], adapter.json_schema()
    schema = schema.get("items", schema)
    if fault["type"] == "literal_error":
        return unknown(name, str(fault["input"]), schema.get("enum") or [schema["const"]])
    if fault["type"] in ("greater_than_equal", "less_than_equal") and {"minimum", "maximum"} <= schema.keys():
        expected = f"from {schema['minimum']:g} to {schema['maximum']:g}"
    elif fault["type"] in _EXPECTED:
        expected = _EXPECTED[fault["type"]].format(**fault.get("ctx", {}))
    else:
        expected = fault["msg"].removeprefix("Input should be ")
    if place := fault["loc"][:1]:
        name = f"An entry of {name}" if isinstance(place[0], int) else f"{name}.{place[0]}"
    return RacerError(f"{name} is {fault['input']!r}, but must be {expected}.")


def _checked(settings: type, name: str, value: Any, prefix: str) -> Any:
    kind = kinds_of(settings)[name]
    value = _plain(value, kind, prefix + name)
    if kind is float and name.endswith(_LIMITS) and isinstance(value, float) and value == math.inf:
        return value
    adapter = _adapter(kinds_of(settings, with_ranges=True)[name])
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        raise _explained(error, adapter, prefix + name) from None


def refuse_removed(settings: object, name: str, shown: str) -> None:
    if step := getattr(settings, "removed", {}).get(name):
        raise RacerError(f"{shown} has been removed. {step}")


def _unknown_setting(base: Any, kinds: Values, written: str, prefix: str) -> RacerError:
    name = written.replace("-", "_")
    tables = [table for table in kinds if is_dataclass(kinds[table])]
    homes = [f"{table}.{field.name}" for table in tables for field in fields(getattr(base, table))]
    exact = [prefix + home for home in homes if home.endswith(f".{name}")]
    return unknown("setting", prefix + written, exact or [prefix + known for known in [*kinds, *homes]])


def overlay(base: Settings, values: Values, prefix: str = "") -> Settings:
    """A copy of the dataclass with these values. A nested mapping goes to a nested dataclass."""
    if hasattr(base, "chosen_by"):
        base = base.chosen_by(values)
    assert is_dataclass(base) and not isinstance(base, type)
    settings: type = type(base)
    kinds, changes = kinds_of(settings), {}
    for written, value in values.items():
        name = written.replace("-", "_")
        if name not in kinds:
            refuse_removed(base, name, prefix + name)
            raise _unknown_setting(base, kinds, written, prefix)
        if not is_dataclass(kinds[name]):
            changes[name] = _checked(settings, name, value, prefix)
        elif isinstance(value, Mapping):
            changes[name] = overlay(getattr(base, name), value, f"{prefix}{name}.")
        else:
            raise RacerError(f"{prefix}{name} is {value!r}, but must be a table of settings, written [{prefix}{name}].")
    return replace(base, **changes)


def share_out(values: Values, *groups: Any) -> list[Any]:
    """Gives each keyword argument to the dataclass that has a field of its name."""
    names = [{field.name for field in fields(group)} for group in groups]
    for name in values:
        if not any(name in own for own in names):
            for group in groups:
                refuse_removed(group, name, name)
            raise unknown("setting", name, set().union(*names))
    return [
        overlay(group, {name: values[name] for name in values if name in own})
        for group, own in zip(groups, names, strict=True)
    ]
