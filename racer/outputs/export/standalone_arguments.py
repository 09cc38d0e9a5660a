"""The arguments of an exported driver: flags, or the NAME:VALUE words that the SCR championship gives its entries."""

import argparse
from collections.abc import Sequence

WARM_UP, QUALIFYING, RACE, UNKNOWN_STAGE = range(4)
CHAMPIONSHIP_WORDS = {
    "host": "--host",
    "port": "--port",
    "id": "--id",
    "maxepisodes": "--episodes",
    "maxsteps": "--steps",
    "stage": "--stage",
    "track": "--track",
    "trackname": "--track",
    "verbose": "--verbose",
}


def _as_flags(words: Sequence[str]) -> list[str]:
    flags: list[str] = []
    for word in words:
        name, colon, value = word.partition(":")
        is_a_value = bool(flags) and flags[-1].startswith("-") and "=" not in flags[-1]
        flag = CHAMPIONSHIP_WORDS.get(name.lower()) if colon and not is_a_value else None
        flags.append(f"{flag}={value}" if flag else word)
    return flags


def parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Drives on an SCR server.",
        epilog="The championship's words work too: host:H port:P id:ID maxEpisodes:N maxSteps:N stage:S track:NAME.",
    )
    parser.add_argument("-H", "--host", default="localhost")
    parser.add_argument("-p", "--port", type=int, default=3001)
    parser.add_argument("-i", "--id", default="SCR", help="the name that the server expects")
    parser.add_argument("-e", "--episodes", "--maxEpisodes", type=int, default=1, help="races to drive")
    parser.add_argument("-m", "--steps", "--maxSteps", type=int, default=0, help="ticks per race; 0 is no limit")
    parser.add_argument(
        "-s",
        "--stage",
        type=int,
        choices=(WARM_UP, QUALIFYING, RACE, UNKNOWN_STAGE),
        default=UNKNOWN_STAGE,
        help="0 warm-up, 1 qualifying, 2 race. A map made in 0 or 1 is kept in the current folder for the later ones",
    )
    parser.add_argument("-t", "--track", default="unknown", help="any name for the track; it names that file")
    parser.add_argument("--verbose", help=argparse.SUPPRESS)
    parser.add_argument("--wait", type=float, default=60, help="seconds to wait for the server, or through a pause")
    options = parser.parse_args(_as_flags(words))
    if options.episodes < 1 or options.steps < 0:
        parser.error("episodes must be 1 or more, and steps 0 or more")
    return options
