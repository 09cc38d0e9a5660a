"""Refuses a place for a result where it would be lost, or would destroy other work."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from racer.storage import stored_kind
from sim_bridge.errors import RacerError
from sim_bridge.field.naming import split_name
from sim_bridge.programs import split_command

INPUT_SUFFIXES = (".xml", ".toml")  # tracks, races, set-ups and configs: no command's result is one
RUN_FILES = ("history.jsonl", "sweep.json", "checkpoint.safetensors", "driver.safetensors")
IN_USE = "this command uses that file already"
_guarded: list[Path] = []  # existing files that a command under way is going to replace


class _ReadsOutput(BaseException):
    """No Exception, so that a user's own `except` does not swallow it."""


def _refusal(path: Path, obstacle: str) -> RacerError:
    return RacerError(f"Cannot write {path}: {obstacle}. Choose another place.")


def _is_same(path: Path, other: Any) -> bool:
    with suppress(OSError, ValueError, TypeError):
        return os.path.realpath(other) == os.path.realpath(path) or os.path.samefile(path, other)
    return False


def _obstacle(path: Path, inputs: Sequence[str]) -> str | None:
    folder = next((parent for parent in Path(os.path.realpath(path)).parents if parent.exists()), path)
    if path.is_dir():
        return "it is a folder"
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        return f"{folder} is no writable folder"
    if any(_is_same(path, other) for other in inputs):
        return IN_USE
    if path.is_symlink() or (path.exists() and not path.is_file()):
        return "it is a link, a pipe or a device"
    if path.name in RUN_FILES or (path.exists() and stored_kind(path) in ("driver", "checkpoint")):
        return "that is the place of a run's own file or a driver"
    if path.exists() and path.suffix.lower() in INPUT_SUFFIXES:
        return "it would replace a config, track, race or set-up file"
    return None


def _paths_in(arguments: Iterable[Any]) -> Iterator[str]:
    """Whatever may be a file's name: an argument, the DRIVER of NAME=DRIVER, or a word of a command."""
    for given in arguments:
        if isinstance(given, list | tuple | Mapping):
            yield from _paths_in(given.values() if isinstance(given, Mapping) else given)
        elif given and isinstance(given, str | os.PathLike):
            text = split_name(given)[1] if isinstance(given, str) else os.fspath(given)
            words = [text]
            with suppress(ValueError):  # it is no command
                words += split_command(text.partition(":")[2] if text.lower().startswith("client:") else text)
            yield from (os.path.expanduser(part) for word in words for part in (word, word.rpartition("=")[2]))


def check_writable(path: Path, *arguments: Any) -> None:
    """Call it before the long work, with the command's other arguments."""
    if obstacle := _obstacle(path, list(_paths_in(arguments))):
        raise _refusal(path, obstacle)


def _notice_opening(event: str, details: tuple[Any, ...]) -> None:
    if _guarded and event == "open" and not isinstance(details[0], int):
        for path in _guarded:
            if _is_same(path, os.fsdecode(details[0])):
                raise _ReadsOutput(path)


@cache
def _watch_openings() -> None:
    sys.addaudithook(_notice_opening)  # for good: Python cannot remove one


@contextmanager
def writing(outputs: Sequence[Path | None], *arguments: Any) -> Iterator[None]:
    """Surrounds a command, so that no output replaces an input. Those that the arguments name are refused at once.
    Any other, such as a module beside a FILE.py or the weights that it loads, is refused when it is opened."""
    paths = [path for path in outputs if path]
    for index, path in enumerate(paths):
        check_writable(path, *paths[:index], *arguments)
    existing = [path.absolute() for path in paths if path.exists()]
    if existing:
        _watch_openings()
    _guarded.extend(existing)
    try:
        yield
    except _ReadsOutput as reading:
        raise _refusal(reading.args[0], IN_USE) from None
    finally:
        for path in existing:
            _guarded.remove(path)
