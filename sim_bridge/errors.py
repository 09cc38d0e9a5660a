"""Errors whose message is written for the user: it names the cause and the fix."""

import difflib
import os
import sysconfig
import traceback
from collections.abc import Iterable


class RacerError(Exception):
    """Bad input or a missing piece. The command line prints it without a traceback."""


class TorcsFault(RacerError):
    """TORCS died, hung or fell silent. A relaunch may cure it."""


def require(holds: bool, name: str, value: object, expectation: str) -> None:
    if not holds:
        raise RacerError(f"{name} is {value!r}, but must be {expectation}.")


def unexpected(error: BaseException) -> RacerError:
    """For an exception that no message was written for: what it is and where it arose, and no guess at the cause."""
    if os.environ.get("RACER_TRACEBACK"):
        return RacerError("".join(traceback.format_exception(error)).rstrip())
    if isinstance(error, MemoryError):
        return RacerError(f"Out of memory. {error}".strip())
    frames = list(traceback.extract_tb(error.__traceback__))
    libraries = ("<", sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
    frames = [frame for frame in frames if not frame.filename.startswith(libraries)] or frames  # the user's own, if any
    place = f" in {frames[-1].filename}, line {frames[-1].lineno}" if frames else ""
    return RacerError(f"{type(error).__name__}{place}: {str(error).rstrip('.')}. RACER_TRACEBACK=1 shows more.")


def unknown(kind: str, name: str, known: Iterable[str], advice: str = "") -> RacerError:
    choices = sorted(set(known))
    near = difflib.get_close_matches(name.lower(), choices, n=4, cutoff=0.55)
    near = near or [choice for choice in choices if name and name.lower() in choice][:4]
    hint = f"Did you mean {', '.join(near)}?" if near else f"Choose from {', '.join(choices)}."
    return RacerError(f"Unknown {kind} {name!r}. {hint} {advice}".strip())
