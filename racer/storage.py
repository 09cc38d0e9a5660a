"""Versioned files, written atomically. Arrays and JSON go into one safetensors file; nothing is pickled."""

import json
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError
from sim_bridge.scratch import replacing

VERSIONS = {"driver": 3, "checkpoint": 3, "recording": 2, "config": 3, "sweep": 3}
LARGEST_TEXT = 1 << 20  # bytes of a config or a sweep's file
Tree = dict[str, Any]  # nested dicts of arrays and JSON values
_MALFORMED = (LookupError, ValueError, TypeError, AttributeError, ArithmeticError, RuntimeError)


class Misfit(RacerError):
    """A file was read whole, but its content is not what was needed."""


class Foreign(RacerError):
    """A file never was one of ours, so no copy of it would help."""


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a scratch file that takes the place of `path` only once it is whole."""
    try:
        if path.exists() and not path.is_file():
            raise RacerError(f"Cannot write {path}: a folder, pipe or device has that name. Choose another place.")
        with replacing(path) as scratch:
            yield scratch
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
    except OSError as error:
        kept = " The earlier file is intact." if path.is_file() else ""
        raise RacerError(
            f"Cannot write {path}: {error.strerror or error}.{kept} Free some space or choose another place."
        ) from None


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, "utf-8", "surrogateescape", newline="")  # file names keep their bytes


def read_limited(path: Path) -> bytes:
    """The limit is on what is read, since a pipe or a device states no size."""
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_TEXT + 1)
    except OSError as error:
        raise RacerError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > LARGEST_TEXT:
        raise RacerError(f"{path} is longer than {LARGEST_TEXT >> 20} MiB, so it is no file of settings.")
    return content


def check_version(kind: str, version: object, path: Path) -> None:
    if not isinstance(version, int) or version < 1:
        raise RacerError(f"{path} has the format version {version!r}, which does not exist.")
    if version > VERSIONS[kind]:
        raise RacerError(
            f"{path} has {kind} format {version}, and this release reads up to {VERSIONS[kind]}. Upgrade torcs-racer."
        )


def _checksum(header: str, arrays: Iterable[Array]) -> str:
    """Against damage, not forgery. CRC-32 keeps up with the disk, even for a replay buffer."""
    value = zlib.crc32(header.encode())
    for array in arrays:
        value = zlib.crc32(f"{array.dtype}{array.shape}".encode(), value)
        value = zlib.crc32(array.data, value)
    return f"{value:08x}"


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
        _write_safetensors(scratch, arrays, {"torcs-racer": header, "crc32": _checksum(header, arrays.values())})


def stored_kind(path: Path) -> str | None:
    """Driver, checkpoint or recording; None for any other file."""
    with suppress(SafetensorError, OSError, *_MALFORMED), safe_open(path, "numpy", backend="pread") as file:
        return json.loads(file.metadata()["torcs-racer"])["kind"]
    return None


def _was_ours(path: Path) -> bool:
    """Of a file that cannot be loaded. Ours begin with the length of their index, in 8 bytes, and then alike."""
    with suppress(SafetensorError, OSError), safe_open(path, "numpy", backend="pread") as file:
        return any(key in ("torcs-racer", "crc32") or '"tree"' in text for key, text in (file.metadata() or {}).items())
    with path.open("rb") as file:
        head = file.read(4096)
    begins_alike = head[4:8] == bytes(4) and b'{"__metadata__"'.startswith(head[8:23])
    if begins_alike or (b"\0" in head[:8] and (b'"torcs-racer"' in head or b'\\"$array\\"' in head)):
        return True
    is_text_or_zip = len(head) > 8 and (b"\0" not in head or head.startswith(b"PK\3\4"))
    return path.suffix.lower() in (".safetensors", ".rec") and not is_text_or_zip  # such as one overwritten by zeros


def load_tree(path: Path, kind: str) -> Tree:
    if not path.is_file():  # opening a pipe would wait for ever
        raise RacerError(f"There is no {kind} at {path}.")
    if not os.access(path, os.R_OK):
        raise RacerError(f"Cannot read {path}: Permission denied.")
    arrays: dict[str, Array] = {}

    def fetch(value: dict[str, Any]) -> Any:
        if "$array" not in value:
            return value
        if (name := value["$array"]) not in arrays:
            arrays[name] = file.get_tensor(name)
        return arrays[name]

    try:
        with safe_open(path, "numpy", backend="pread") as file:  # a map would be one more copy in memory
            metadata = file.metadata()
            header = json.loads(metadata["torcs-racer"], object_hook=fetch)
            found, version, tree = header["kind"], header["version"], header["tree"]
    except (SafetensorError, OSError, *_MALFORMED):
        if not _was_ours(path):
            raise Foreign(f"{path} is not a torcs-racer {kind}.") from None
        raise RacerError(f"{path} is cut off or damaged. Restore it from a copy.") from None
    if found != kind:
        raise RacerError(f"{path} is a {found}, not a {kind}.")
    check_version(kind, version, path)
    if "crc32" in metadata and metadata["crc32"] != _checksum(metadata["torcs-racer"], arrays.values()):
        raise RacerError(f"{path} is damaged: its content does not match its checksum. Restore it from a copy.")
    return tree


@contextmanager
def unpacking(path: Path, kind: str) -> Iterator[None]:
    """Around code that takes a loaded tree apart."""
    try:
        yield
    except _MALFORMED as error:
        raise Misfit(f"{path} does not hold the {kind} that is needed ({error!r}). Restore it from a copy.") from None
