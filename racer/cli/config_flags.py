"""Every setting of Config as a command-line flag, laid over a preset and a config file."""

import argparse
import re
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from racer.cli.setting_flags import Flag, flags_of, setting_flags
from racer.cli.settings_help import print_help
from racer.config.file import read_values
from racer.config.presets import PRESETS
from racer.config.words import TABLES
from racer.consent import requests_in, require_consent
from racer.training.layers import build_config
from sim_bridge.errors import RacerError, unknown
from sim_bridge.settings import merged, nested, overlay, refuse_removed

Options = TypeVar("Options")
NEGATIVE_NUMBER = re.compile(r"-([\d.]+(e[-+]?\d+)?|inf)", re.IGNORECASE)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise RacerError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def _for_argparse(word: str) -> str:
    """Flags may have underscores, as settings do. The space keeps -1e-3 from being taken for a flag."""
    if word.startswith("--"):
        flag, sign, value = word.partition("=")
        return flag.replace("_", "-") + sign + value
    return f" {word}" if NEGATIVE_NUMBER.fullmatch(word) else word


def _unknown_word(word: str, flags: list[Flag]) -> RacerError:
    if not word.startswith("-"):
        return RacerError(f"The word {word.strip()!r} belongs to no flag. A preset comes first, and only once.")
    word = word.partition("=")[0]
    table, _, name = word.removeprefix("--").replace("-", "_").rpartition(".")
    refuse_removed(TABLES.get(table), name, word)
    namesakes = [flag.spelling for flag in flags if flag.name == name]
    return unknown("flag", word, namesakes or [spelling for flag in flags for spelling in flag.spellings])


def parse_with_settings(options: type[Options], command: str, arguments: list[str]) -> tuple[Options, dict[str, Any]]:
    """The command's own options, and the settings that were given as flags."""
    if {"-h", "--help", "--help-all"} & set(arguments):
        defaults = build_config(arguments[0] if arguments[0] in PRESETS else "fast")
        print_help(options(), command, defaults, everything="--help-all" in arguments)
        raise SystemExit(0)
    parser = _Parser(f"racer {command}", allow_abbrev=False, add_help=False)
    flags = [*flags_of(options), *setting_flags()]
    for flag in flags:
        flag.add_to(parser.add_argument)
    parsed, rest = parser.parse_known_args(list(map(_for_argparse, arguments)))
    given = vars(parsed)
    if hasattr(options, "preset") and rest and not rest[0].startswith("-"):
        given["preset"] = rest.pop(0)
    if rest:
        raise _unknown_word(rest[0], flags)
    own = {name: given.pop(name) for name in vars(options()) if name in given}
    tables = {flag.path: dict(given.pop(flag.path)) for flag in flags if flag.takes_pairs and flag.path in given}
    return overlay(options(), own, "--"), merged(nested(tables), nested(given))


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
