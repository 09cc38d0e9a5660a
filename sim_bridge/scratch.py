"""Replaces a file in one step, so that nobody ever reads a part of it, however many write it at once."""

import os
import re
import secrets
import socket
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

ABANDONED_AFTER = 3600.0  # seconds without a write; only age can tell of another machine's scratch file
READERS_PATIENCE = 10.0  # seconds
_SCRATCH_NAME = re.compile(r"\.racer-partial-(?P<machine>[0-9a-f]{8})-(?P<pid>[0-9]{1,9})-[0-9a-f]{16}(\.[^.]*)?")


def _this_machine() -> str:
    return f"{zlib.crc32(os.fsencode(socket.gethostname())):08x}"


def _is_abandoned(file: Path) -> bool:
    if not (writer := _SCRATCH_NAME.fullmatch(file.name)):
        return False
    has_died = writer["machine"] == _this_machine() and not psutil.pid_exists(int(writer["pid"]))
    return has_died or time.time() - file.lstat().st_mtime > ABANDONED_AFTER


def _remove_leftovers(folder: Path) -> None:
    for file in folder.glob(".racer-partial-*"):
        with suppress(OSError):
            if _is_abandoned(file):
                file.unlink()


def _replace(scratch: Path, path: Path) -> None:
    """Windows refuses while anyone has either file open, such as our own report or a virus scanner."""
    deadline = time.monotonic() + READERS_PATIENCE
    while sys.platform == "win32" and time.monotonic() < deadline:
        with suppress(PermissionError):
            return os.replace(scratch, path)
        time.sleep(0.05)
    os.replace(scratch, path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a new, empty file with the same suffix, which then takes the place of `path`. It may raise OSError."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_leftovers(path.parent)
    scratch = path.with_name(f".racer-partial-{_this_machine()}-{os.getpid()}-{secrets.token_hex(8)}{path.suffix}")
    scratch.touch(exist_ok=False)
    try:
        yield scratch
        _replace(scratch, path)
    finally:
        with suppress(OSError):
            scratch.unlink()
