"""Files that only save time. Whether they are missing, damaged, shared or read-only never changes a result.

An entry is named by a digest of all that its value depends on, our own code included, and begins with a checksum.
Nothing is pickled, since others may write to the folder.
"""

import hashlib
import io
import os
import stat
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.scratch import replacing

Arrays = Mapping[str, Array]
CHECKSUM_BYTES = 32
COARSEST_CLOCK = 3.0  # seconds; two writes this close may leave a file with the same time stamp
MOST_KEPT = 8  # entries of one name; a track that is edited again and again must not fill the disk


@cache
def _private_folder() -> tempfile.TemporaryDirectory[str]:
    """It lasts as long as this process."""
    return tempfile.TemporaryDirectory(prefix="torcs-racer-")


def cache_folder() -> Path:
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "torcs-racer").expanduser().absolute()
    except RuntimeError:  # a container's user may have no home
        return Path(_private_folder().name)


def digest(*values: object) -> str:
    """Of values whose repr says all about them, as with texts, numbers and dataclasses, but not arrays."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()


@lru_cache(maxsize=4096)
def _hashed(file: Path, stamp: object) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _content_digest(file: Path) -> str | None:
    with suppress(OSError):
        if stat.S_ISREG((status := file.stat()).st_mode):
            is_settled = time.time() - max(status.st_mtime, status.st_ctime) > COARSEST_CLOCK
            stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            return _hashed(file, stamp) if is_settled else _hashed.__wrapped__(file, stamp)
    return None


def fingerprint(*files: Path) -> str:
    """Changes with the content of any of the files, and when one comes or goes. Unchanged ones are not read again."""
    return digest(*((file.name, _content_digest(file)) for file in files))


# Taken at import, since an upgrade changes the files but not the code that runs.
_OUR_CODE = fingerprint(*sorted(Path(__file__).parent.rglob("*.py")))


def _read(file: Path) -> bytes:
    with suppress(OSError):
        if file.is_file():  # opening a pipe would wait for ever
            return file.read_bytes()
    return b""


def _write(file: Path, content: bytes) -> None:
    with replacing(file) as scratch:
        scratch.write_bytes(content)


def _checksum(key: str, packed: bytes) -> bytes:
    return hashlib.sha256(key.encode() + packed).digest()


def _drop_old_entries(folder: Path) -> None:
    for entry in sorted(folder.glob("*.entry"), key=os.path.getmtime)[:-MOST_KEPT]:
        entry.unlink()


def cached(name: str, depends_on: Callable[[], object], compute: Callable[[], Arrays]) -> Arrays:
    """What `compute` gives, or gave before. `name` is a folder in the cache.

    A result is not kept if it is empty, or if what it depends on was edited while it was computed.
    """
    key = digest(name, sources := depends_on(), _OUR_CODE, np.__version__)
    file = cache_folder() / name / f"{key[:32]}.entry"
    content = _read(file)
    if content[:CHECKSUM_BYTES] == _checksum(key, content[CHECKSUM_BYTES:]):
        with np.load(io.BytesIO(content[CHECKSUM_BYTES:]), allow_pickle=False) as saved:
            return dict(saved)
    if (arrays := compute()) and depends_on() == sources:
        np.savez(packed := io.BytesIO(), **arrays)  # type: ignore[arg-type]
        with suppress(OSError):  # a cache that cannot be written only costs time
            _write(file, _checksum(key, packed.getvalue()) + packed.getvalue())
            _drop_old_entries(file.parent)
    return arrays


def _holding(file: Path, content: bytes) -> Path:
    if _read(file) != content:
        _write(file, content)
    return file


def cached_file(name: str, content: bytes) -> Path:
    """For a program that needs a file: one with this content, in the cache if it can be, and else a temporary one."""
    try:
        return _holding(cache_folder() / name, content)
    except OSError:
        return _holding(Path(_private_folder().name, name), content)
