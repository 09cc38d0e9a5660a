"""Every setting of Config as a command-line flag, laid over a preset and a config file."""

from collections.abc import Iterator
from dataclasses import field, fields, is_dataclass, make_dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_type_hints

import tyro

from racer.cli.settings_help import has_flag, print_help
from racer.config.file import read_values
from racer.config.layers import build_config
from racer.config.presets import PRESETS
from racer.config.schema import Config
from racer.consent import requests_in, require_consent
from sim_bridge.errors import RacerError
from sim_bridge.settings import merged

Options = TypeVar("Options")


def _unchecked(settings: Any) -> type:
    """A twin without the checks, which can only be made once all layers are in place."""
    kinds, twins = get_type_hints(type(settings)), []
    for setting in fields(settings):
        value = getattr(settings, setting.name)
        if is_dataclass(value):
            group = _unchecked(value)
            kind = Annotated[group, tyro.conf.OmitArgPrefixes] if setting.name == "sim" else group
            twins.append((setting.name, kind, field(default_factory=group)))
        elif has_flag(setting.name, value):
            twins.append((setting.name, kinds[setting.name], field(default=value)))
    return make_dataclass(type(settings).__name__, twins)


def _given(parsed: Any, flags: set[str], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for setting in fields(parsed):
        value = getattr(parsed, setting.name)
        if is_dataclass(value):
            if inner := dict(_given(value, flags, "" if setting.name == "sim" else f"{setting.name}.")):
                yield setting.name, inner
        elif {f"--{prefix}{setting.name}", f"--{prefix}no_{setting.name}"} & flags:
            yield setting.name, value


def parse_with_settings(options: type[Options], command: str, arguments: list[str]) -> tuple[Options, dict[str, Any]]:
    """The command's own options, and the settings that were given as flags."""
    if {"-h", "--help", "--help-all"} & set(arguments):
        defaults = build_config(arguments[0] if arguments[0] in PRESETS else "fast")
        print_help(options(), command, defaults, everything="--help-all" in arguments)
        raise SystemExit(0)
    twin = _unchecked(Config())
    bare = tyro.conf.arg(name="")
    whole = make_dataclass(
        command,
        [
            ("own", Annotated[options, bare], field(default_factory=options)),
            ("settings", Annotated[twin, bare], field(default_factory=twin)),
        ],
        namespace={"__doc__": options.__doc__},
    )
    parsed: Any = tyro.cli(whole, prog=f"racer {command}", args=arguments)
    flags = {"--" + word[2:].partition("=")[0].replace("-", "_") for word in arguments if word.startswith("--")}
    return parsed.own, dict(_given(parsed.settings, flags))


def layered(preset: str, file: Path | None, flags: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The preset's name and the user's values. Flags outrank the file."""
    if "minutes" in flags and "steps" in flags:
        raise RacerError("--minutes and --steps are two ways to set the budget. Give one.")
    values = read_values(file) if file else {}
    if flags.get("steps") == 0 and not values.get("steps"):
        raise RacerError("--steps is 0, but must be 1 or more. Leave it out to use the budget that is set.")
    named = str(values.pop("preset", "fast"))
    values = merged(values, {"steps": 0} if "minutes" in flags else {}, flags)
    if file:
        typed = requests_in(flags)
        require_consent(file, [request for request in requests_in(values, file.parent) if request not in typed])
    return preset or named, values
