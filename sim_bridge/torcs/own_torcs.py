"""The folder of a user's own TORCS: where its cars and tracks are, and which version it is. None of its code runs."""

import re
from dataclasses import dataclass
from pathlib import Path

from sim_bridge.errors import RacerError

# Below the named folder: a Windows installation, the league's kit, a source tree, and the prefixes of Linux.
DATA_FOLDERS = ("", "torcs", "data", "share/games/torcs", "usr/share/games/torcs", "usr/local/share/games/torcs")
# Where TORCS states its version, seen from its data: on Windows, in a source tree, and in a prefix.
VERSION_FILES = (
    "client.dll",
    "../configure.in",
    "../../../lib*/torcs/lib/libclient.so",
    "../../../lib/*/torcs/lib/libclient.so",
)
_VERSION = re.compile(rb"(?:\0|AM_INIT_AUTOMAKE\(torcs, *)(1\.3\.\d{1,2})[\0)-]")
_SINCE_1_3_4 = b"locking brake input torque"  # in the car categories


def below(folder: Path, path: str) -> Path:
    """In any letter case, as on Windows. The result need not exist."""
    for name in Path(path).parts:
        exact = folder / name
        alike = [] if exact.exists() else [child for child in children(folder) if child.name.lower() == name.lower()]
        folder = alike[0] if alike else exact
    return folder


def children(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


def definition_in(folder: Path) -> Path:
    """The folder NAME of a car or a track holds NAME.xml."""
    return below(folder, f"{folder.name}.xml")


@dataclass(frozen=True)
class Contents:
    """The cars and tracks below one data folder."""

    data: Path

    def track_folders(self) -> list[Path]:
        folders = [track for category in children(below(self.data, "tracks")) for track in children(category)]
        return [folder for folder in folders if definition_in(folder).is_file()]

    def car_folders(self) -> list[Path]:
        folders = [*children(below(self.data, "cars")), *children(below(self.data, "cars/models"))]
        return [folder for folder in folders if definition_in(folder).is_file()]

    def category_files(self) -> list[Path]:
        in_source = map(definition_in, children(below(self.data, "cars/categories")))
        files = [*children(below(self.data, "categories")), *in_source]
        return [file for file in files if file.suffix.lower() == ".xml" and file.is_file()]


def find_contents(folder: Path) -> Contents:
    for place in DATA_FOLDERS:
        found = Contents(below(folder, place))
        if found.track_folders() and found.car_folders() and found.category_files():
            return found
    raise RacerError(
        f"{folder} holds no TORCS with cars, car categories and tracks. Name the folder of wtorcs.exe, a prefix such "
        "as /usr/local, or the top of TORCS's source."
    )


def stated_version(contents: Contents) -> str:
    """That of its program or, where there is only data, the one that the car categories are written for."""
    try:
        for pattern in VERSION_FILES:
            for file in contents.data.glob(pattern) if "*" in pattern else [below(contents.data, pattern)]:
                if file.is_file() and (stated := _VERSION.search(file.read_bytes())):
                    return stated[1].decode()
        return "1.3.7" if any(_SINCE_1_3_4 in file.read_bytes() for file in contents.category_files()) else "1.3.4"
    except OSError as error:
        raise RacerError(f"Cannot read {error.filename}: {error.strerror}.") from None
