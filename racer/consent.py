"""Consent to what a file asks for: running a command, importing a module, contacting a host, or reading another file.

Whoever is about to act on a file's words describes them as requests, and calls `require_consent`. It passes under
`trusting` (--trust), or if the user has started a run with the same requests on this machine.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from sim_bridge.errors import RacerError
from sim_bridge.plugins import search_path

# These import a module when they are written MODULE:NAME.
MODULE_SETTINGS = (
    "env",
    "observation",
    "reward",
    "reward_terms",
    "endings",
    "actor",
    "critic",
    "algorithm",
    "callbacks",
)
HOST_SETTINGS = ("connect", "ray")
FILE_SETTINGS = ("setup", "start_from", "teacher")

_trusting = ContextVar("trusting", default=False)
_remembered: set[str] = set()  # by this process, which then needs no writable home


@contextmanager
def trusting(trust: bool = True) -> Iterator[None]:
    token = _trusting.set(trust or is_trusting())
    try:
        yield
    finally:
        _trusting.reset(token)


def is_trusting() -> bool:
    return _trusting.get()


def import_request(name: str) -> str:
    """For MODULE:NAME. It says where the module lies, so that consent does not cover another of the same name."""
    module = name.partition(":")[0]
    found = PathFinder.find_spec(module.partition(".")[0], search_path())  # this runs nothing
    place = found and (found.origin or next(iter(found.submodule_search_locations or ()), None))
    return f"import the Python code {name!r}" + (f" from {os.path.realpath(place)!r}" if place else "")


def _command_request(command: str) -> str:
    """A command that names files of the current folder is another command in another folder."""
    words = (word.strip("'\"") for word in command.split())
    local = any(not os.path.isabs(word) and os.path.exists(word) for word in words)
    return f"run the command {command!r}" + (f" in {os.getcwd()!r}" if local else "")


def _file_request(text: str, folder: Path | None) -> str | None:
    if not os.path.exists(path := os.path.expanduser(text)):
        return None
    file = Path(path).resolve()
    return None if folder and file.is_relative_to(folder.resolve()) else f"read {str(file)!r}"


def _driver_request(text: str, folder: Path | None) -> str | None:
    """A program needs consent even if it came along."""
    if text.lower().startswith("client:"):
        return _command_request(text[len("client:") :])
    if program := re.fullmatch(r"(.*\.py)(:[^/]*)?", text, re.IGNORECASE | re.DOTALL):
        return f"run the Python file {os.path.realpath(os.path.expanduser(program[1]))!r}"
    return _file_request(text, folder)


def _opponent_requests(text: str, folder: Path | None) -> list[str | None]:
    """For DRIVER or NAME=DRIVER. A file's name may hold an equals sign too, so both readings count."""
    named = text.partition("=")[2]
    whole_counts = not named or text.lower().startswith("client:") or os.path.exists(os.path.expanduser(text))
    readings = [text] * whole_counts + [named] * bool(named)
    return [_driver_request(spelling, folder) for each in readings for spelling in dict.fromkeys([each.strip(), each])]


def _requests(name: str, text: str, folder: Path | None) -> list[str | None]:
    if name in MODULE_SETTINGS and ":" in text:
        return [import_request(text)]
    if name == "launch":
        return [_command_request(text)]
    if name in HOST_SETTINGS and (name, text) != ("ray", "local"):
        return [f"contact {text!r}"]
    if name == "opponents":
        return _opponent_requests(text, folder)
    return [_file_request(text, folder)] if name in FILE_SETTINGS else []


def _texts(settings: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Every text in these settings and their tables, with its setting's name."""
    for written, value in settings.items():
        name = written.replace("-", "_")
        if isinstance(value, Mapping) and name not in MODULE_SETTINGS:
            yield from _texts(value)
        else:
            items = value if isinstance(value, list | tuple | Mapping) else [value]
            yield from ((name, item) for item in items if item and isinstance(item, str))


def modules_in(settings: Mapping[str, Any]) -> list[str]:
    """The user's own parts that these settings name."""
    return [text for name, text in _texts(settings) if name in MODULE_SETTINGS and ":" in text]


def requests_in(settings: Mapping[str, Any], folder: Path | None = None) -> list[str]:
    """What these settings ask for. Files inside `folder` came along, and may be read without consent."""
    return [request for name, text in _texts(settings) for request in _requests(name, text, folder) if request]


def _note_of(request: str) -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(state, "torcs-racer", "trusted", hashlib.sha256(request.encode()).hexdigest())


def remember(requests: Iterable[str]) -> None:
    """Only for what the user has typed, or has consented to."""
    for request in requests:
        _remembered.add(request)
        with suppress(OSError):  # a later command will ask again
            (note := _note_of(request)).parent.mkdir(0o700, parents=True, exist_ok=True)
            note.write_text(request + "\n", "utf-8")


def require_consent(asker: str | Path, requests: Iterable[str]) -> None:
    new = [request for request in requests if request not in _remembered and not os.path.exists(_note_of(request))]
    if new and not is_trusting():
        listing = "".join(f"\n  {request}" for request in dict.fromkeys(new))
        raise RacerError(
            f"{asker} asks to{listing}\nNone of this was done, because a file from someone else could do harm that "
            "way. To allow it, add --trust (in Python, trust=True)."
        )
