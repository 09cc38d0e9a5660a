"""Files that only save time, and are made again if they are lost."""

import os
import tempfile
from pathlib import Path


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "torcs-racer"


def write_cached(file: Path, content: bytes) -> None:
    """Others who write or read the same file meanwhile never see a part of it. It may raise OSError."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        (whole := Path(scratch, file.name)).write_bytes(content)
        whole.replace(file)
