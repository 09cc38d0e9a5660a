"""The help of the commands that take a run's settings: the common flags, or all of them by table."""

import argparse
import ast
import inspect
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from itertools import pairwise
from typing import Any, Literal, get_args, get_origin, get_type_hints

from racer.config.schema import Config

COMMON = ("track", "car", "minutes", "steps", "seed", "start_from", "env")
PLACEHOLDERS = {
    "DRIVER": "start_from",
    "TRACK": "track",
    "CAR": "car",
    "ROBOT": "opponents",
    "PRESET": "preset presets",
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
    "MODULE:NAME": "callbacks actor critic endings",
}
_PLACEHOLDER_OF = {name: placeholder for placeholder, names in PLACEHOLDERS.items() for name in names.split()}


def has_flag(name: str, value: object) -> bool:
    """The preset is named apart, and a free table fits only a config file."""
    return name != "preset" and not isinstance(value, dict)


def _documented(table: type) -> Iterator[tuple[str, str]]:
    """The settings that this class declares itself, with the text under each."""
    definition = ast.parse(inspect.getsource(table)).body[0]
    assert isinstance(definition, ast.ClassDef)
    for declaration, text in pairwise(definition.body):
        if isinstance(declaration, ast.AnnAssign) and isinstance(text, ast.Expr):
            yield ast.unparse(declaration.target), ast.literal_eval(text.value)


def _placeholder(name: str, kind: Any) -> str:
    if get_origin(kind) is tuple:
        return f"{_placeholder(name, get_args(kind)[0])} ..."
    if get_origin(kind) is Literal:
        return "|".join(get_args(kind))
    return _PLACEHOLDER_OF.get(name) or {int: "N", float: "X"}.get(kind, "NAME")


def _shown(value: object) -> str:
    if isinstance(value, tuple):
        return " ".join(map(_shown, value))
    return f"{value:g}" if isinstance(value, float) else "" if value is None else str(value)


def _add_flag(group: Any, table: object, prefix: str, name: str, text: str) -> None:
    value, flag = getattr(table, name), name.replace("_", "-")
    if isinstance(value, bool):
        text += f" [{'on' if value else 'off'}]"
        group.add_argument(f"--{prefix}{flag}", f"--{prefix}no-{flag}", action="store_true", help=text)
        return
    text = f"{text} [{_shown(value)}]" if _shown(value) else text
    placeholder = _placeholder(name, get_type_hints(type(table))[name])
    group.add_argument(f"--{prefix}{flag}", metavar=placeholder, help=text.replace("%", "%%"))


def _tables(config: Config) -> Iterator[tuple[object, str]]:
    """Each with the prefix of its flags."""
    yield config, ""
    for setting in fields(config):
        if is_dataclass(table := getattr(config, setting.name)):
            yield table, "" if setting.name == "sim" else f"{setting.name}."


def print_help(options: Any, command: str, config: Config, everything: bool) -> None:
    takes_preset = hasattr(options, "preset")
    parser = argparse.ArgumentParser(
        usage=f"racer {command} {'[PRESET] ' * takes_preset}[FLAGS]",
        description=options.__doc__,
        epilog=None if everything else f"`racer {command} [PRESET] --help-all` lists every setting, with its value.",
        add_help=False,
    )
    for name, text in _documented(type(options)):
        if name == "preset":
            parser.add_argument("PRESET", help=text)
        else:
            _add_flag(parser, options, "", name, text)
    for table, prefix in _tables(config):
        for part in filter(is_dataclass, reversed(type(table).__mro__)):
            declared = [(name, text) for name, text in _documented(part) if has_flag(name, getattr(table, name))]
            group: Any = parser
            if everything:
                titled = not (part.__doc__ or "").startswith(part.__name__)
                group = parser.add_argument_group(part.__doc__ if titled else part.__name__)
            for name, text in declared:
                if everything or (not prefix and name in COMMON):
                    _add_flag(group, table, prefix, name, text)
    parser.print_help()
