"""Versioned files, written atomically. Arrays and JSON go into one safetensors file; nothing is pickled."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from sim_bridge.errors import RacerError
from sim_bridge.telemetry import Array

VERSIONS = {"driver": 1, "checkpoint": 1, "recording": 1, "config": 1, "sweep": 1}
Tree = dict[str, Any]  # nested dicts of arrays and JSON values


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a scratch file that takes the place of `path` only once it is whole."""
    scratch = path.with_name(f".{path.stem}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        kept = " The earlier file is intact." if path.is_file() else ""
        raise RacerError(
            f"Cannot write {path}: {error.strerror or error}.{kept} Free some space or choose another place."
        ) from None
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, "utf-8", newline="")


def check_version(kind: str, version: object, path: Path) -> None:
    if not isinstance(version, int) or version < 1:
        raise RacerError(f"{path} has the format version {version!r}, which does not exist.")
    if version > VERSIONS[kind]:
        raise RacerError(
            f"{path} has {kind} format {version}, and this release reads up to {VERSIONS[kind]}. Upgrade torcs-racer."
        )


def _write_safetensors(path: Path, arrays: Mapping[str, Array], metadata: dict[str, str]) -> None:
    """Streams the arrays. The library's `save` copies a replay buffer twice, and its `save_file` writes
    through a randomly named private file, which a kill would leave behind."""
    index: dict[str, Any] = {"__metadata__": metadata}
    start = 0
    for name, array in arrays.items():
        kind = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        index[name] = {"dtype": kind, "shape": array.shape, "data_offsets": (start, start := start + array.nbytes)}
    header = json.dumps(index).encode()
    header += b" " * (-len(header) % 8)
    with path.open("wb") as file:
        file.writelines([len(header).to_bytes(8, "little"), header, *(array.data for array in arrays.values())])


def save_tree(path: Path, kind: str, tree: Mapping[str, Any]) -> None:
    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        name = str(len(arrays))
        arrays[name] = np.asarray(value, order="C")
        return {"$array": name}

    header = json.dumps({"kind": kind, "version": VERSIONS[kind], "tree": tree}, default=set_aside)
    with atomic(path) as scratch:
        _write_safetensors(scratch, arrays, {"torcs-racer": header})


def load_tree(path: Path, kind: str) -> Tree:
    try:
        with safe_open(path, "numpy", backend="pread") as file:  # a map would be one more copy in memory
            header = json.loads(
                (file.metadata() or {})["torcs-racer"],
                object_hook=lambda value: file.get_tensor(value["$array"]) if "$array" in value else value,
            )
            found, version, tree = header["kind"], header["version"], header["tree"]
    except FileNotFoundError:
        raise RacerError(f"There is no {kind} at {path}.") from None
    except (SafetensorError, OSError, KeyError, ValueError, TypeError):
        raise RacerError(f"{path} is cut off, damaged or not a torcs-racer {kind}. Restore it from a copy.") from None
    if found != kind:
        raise RacerError(f"{path} is a {found}, not a {kind}.")
    check_version(kind, version, path)
    return tree


@contextmanager
def unpacking(path: Path, kind: str) -> Iterator[None]:
    """Around code that takes a loaded tree apart."""
    try:
        yield
    except (KeyError, ValueError, TypeError, IndexError, AttributeError, RuntimeError) as error:
        raise RacerError(
            f"{path} does not hold the {kind} that is needed ({error!r}). Restore it from a copy."
        ) from None
