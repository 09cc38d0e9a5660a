"""Refuses a place for a result where it would be lost, or would destroy other work."""

import os
from collections.abc import Sequence
from pathlib import Path

from racer.storage import stored_kind
from sim_bridge.errors import RacerError

INPUT_SUFFIXES = (".xml", ".toml")  # tracks, races, set-ups and configs: no command's result is one
RUN_FILES = ("history.jsonl", "sweep.json", "checkpoint.safetensors", "driver.safetensors")


def _obstacle(path: Path, inputs: Sequence[Path]) -> str | None:
    place = os.path.realpath(path)
    folder = next((parent for parent in Path(place).parents if parent.exists()), path)
    if path.is_dir():
        return "it is a folder"
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        return f"{folder} is no writable folder"
    for other in inputs:
        if os.path.realpath(other) == place or (path.exists() and other.exists() and path.samefile(other)):
            return "this command uses that file already"
    if path.is_symlink() or (path.exists() and not path.is_file()):
        return "it is a link, a pipe or a device"
    if path.name in RUN_FILES or (path.exists() and stored_kind(path) in ("driver", "checkpoint")):
        return "that is the place of a run's own file or a driver"
    if path.exists() and path.suffix.lower() in INPUT_SUFFIXES:
        return "it would replace a config, track, race or set-up file"
    return None


def check_writable(path: Path, *inputs: Path | str | None) -> None:
    """Call it before the long work."""
    if obstacle := _obstacle(path, [Path(other).expanduser() for other in inputs if other]):
        raise RacerError(f"Cannot write {path}: {obstacle}. Choose another place.")
