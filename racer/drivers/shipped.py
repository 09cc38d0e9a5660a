"""The drivers that come with the package. The track drivers have no files: they are `champion`'s specialists."""

from functools import cache
from pathlib import Path

from racer.storage import load_tree

DRIVER_FILE = "driver.safetensors"
HOLDS_THE_TRACK_DRIVERS = "champion"


def shipped_folder() -> Path:
    package = Path(__file__).parents[1]
    return package / "models" if (package / "models").is_dir() else package.parent / "models"


@cache
def track_driver_names() -> tuple[str, ...]:
    return tuple(sorted(load_tree(shipped_file(HOLDS_THE_TRACK_DRIVERS), "driver")["specialists"]))


def _names_with_files() -> list[str]:
    return sorted(file.parent.name for file in shipped_folder().glob(f"*/{DRIVER_FILE}"))


def shipped_names() -> list[str]:
    return [*_names_with_files(), *track_driver_names()]


def shipped_file(name: str) -> Path:
    return shipped_folder() / (name if name in _names_with_files() else HOLDS_THE_TRACK_DRIVERS) / DRIVER_FILE


def is_track_driver(file: Path, name: str) -> bool:
    return file == shipped_file(HOLDS_THE_TRACK_DRIVERS) and name in track_driver_names()
