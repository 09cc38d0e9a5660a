"""The help of the commands that take a run's settings: the common flags, or all of them by table."""

import argparse
import inspect
from dataclasses import asdict
from typing import Any

from racer.cli.setting_flags import REWARD_TERM_PATH, Flag, descriptions, flags_of, setting_flags
from racer.config.learners import ALGORITHMS, Learning, users_of
from racer.config.schema import Config
from racer.config.words import TABLES
from sim_bridge.settings import flattened, merged
from sim_bridge.task.scoring.rewards import REWARD_TERMS

LEADING = ("sim.track", "sim.car", "minutes")
COMMON = ("sim.torcs", "steps", "seed", "start_from", "env")


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list):
        return " ".join(map(_shown, value))
    return f"{value:g}" if isinstance(value, float) else "" if value is None else str(value)


def _add(group: Any, flag: Flag, text: str, value: object) -> None:
    text = f"{text} [{_shown(value)}]" if _shown(value) else text
    flag.add_to(group.add_argument, text.replace("%", "%%"))


def _description(flag: Flag) -> str:
    table = flag.path.rpartition(".")[0]
    if table == REWARD_TERM_PATH:
        return f"The weight of {flag.name}. {inspect.getdoc(REWARD_TERMS[flag.name]) or ''}"
    text = descriptions(TABLES.get(table, Config)).get(flag.name, "")
    if table == "learner" and len(users := users_of(flag.name)) < len(ALGORITHMS):
        return f"{text} For {', '.join(users) or 'your own learner'}."
    return text


def print_help(options: Any, command: str, config: Config, everything: bool) -> None:
    takes_preset = hasattr(options, "preset")
    parser = argparse.ArgumentParser(
        usage=f"racer {command} {'[PRESET] ' * takes_preset}[FLAGS]",
        description=options.__doc__,
        epilog=None if everything else f"`racer {command} [PRESET] --help-all` lists every setting, with its value.",
        add_help=False,
    )
    kind: type = type(options)
    own, own_values = descriptions(kind), flattened(asdict(options))
    if takes_preset:
        parser.add_argument("PRESET", help=own["preset"])
    weights = {"episode": {"reward_terms": config.episode.weights}}
    values = flattened(merged({"learner": asdict(Learning())}, asdict(config), weights))
    settings = {flag.path: flag for flag in setting_flags() if flag.path != "seed" or not hasattr(options, "seeds")}
    for path in () if everything else LEADING:
        _add(parser, settings[path], _description(settings[path]), values.get(path))
    for flag in flags_of(kind):
        _add(parser, flag, own[flag.name], own_values[flag.name])
    groups = {table: parser.add_argument_group(f"[{table}]") for table in TABLES if everything}
    for flag in settings.values():
        if everything or flag.path in COMMON:
            _add(groups.get(flag.path.partition(".")[0], parser), flag, _description(flag), values.get(flag.path))
    parser.print_help()
