"""Errors whose message is written for the user: it names the cause and the fix."""

import difflib
from collections.abc import Iterable


class RacerError(Exception):
    """Bad input or a missing piece. The command line prints it without a traceback."""


class TorcsFault(RacerError):
    """TORCS died, hung or fell silent. A relaunch may cure it."""


def require(holds: bool, name: str, value: object, expectation: str) -> None:
    if not holds:
        raise RacerError(f"{name} is {value!r}, but must be {expectation}.")


def unknown(kind: str, name: str, known: Iterable[str], advice: str = "") -> RacerError:
    choices = sorted(set(known))
    near = difflib.get_close_matches(name.lower(), choices, n=4, cutoff=0.55)
    near = near or [choice for choice in choices if name and name.lower() in choice][:4]
    hint = f"Did you mean {', '.join(near)}?" if near else f"Choose from {', '.join(choices)}."
    return RacerError(f"Unknown {kind} {name!r}. {hint} {advice}".strip())
