"""The installed tracks, cars and robots, found by the names that people type."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sim_bridge.errors import RacerError, unknown
from sim_bridge.torcs.generated import GENERATED_NAME, generated_folder
from sim_bridge.torcs.install import Installation, find_torcs
from sim_bridge.torcs.params import read_params, section, sections, value
from sim_bridge.torcs.proofread import loose
from sim_bridge.torcs.track_file import read_track

_LISTING = "`racer list` shows them all."


@dataclass(frozen=True)
class Track:
    name: str
    category: str
    title: str
    folder: Path
    is_generated: bool = False

    @property
    def file(self) -> Path:
        return self.folder / f"{self.name}.xml"

    @property
    def is_installed(self) -> bool:
        return tracks().get(self.name) == self

    @property
    def place_in_torcs(self) -> Path:
        """Of its file in a profile's data. TORCS builds paths from these names, so a user's are made plain."""
        category, name = (
            part if self.is_installed else re.sub(r"[^A-Za-z0-9-]", "_", part)[:64]
            for part in (self.category, self.name)
        )
        return Path("tracks", category, name, f"{name}.xml")

    @property
    def reference(self) -> str:
        """The spelling to store: a name, or the full path of the user's own track."""
        return self.name if self.is_installed or self.is_generated else str(self.folder)


@dataclass(frozen=True)
class Robot:
    module: str
    slot: int
    car: str


def _header(file: Path, key: str) -> str:
    """A value from the top of a track file. Some of TORCS's own are not well-formed further down."""
    pattern = rf'name="Header".*?name="{key}"[^>]*?val="([^"]*)"'
    match = re.search(pattern, file.read_text("utf-8", errors="replace"), re.DOTALL)
    return match[1] if match else ""


@cache
def _tracks(torcs: Installation) -> dict[str, Track]:
    files = [file for file in sorted(torcs.data.glob("tracks/*/*/*.xml")) if file.stem == file.parent.name]
    return {file.stem: Track(file.stem, file.parents[1].name, _header(file, "name"), file.parent) for file in files}


def tracks() -> dict[str, Track]:
    return _tracks(find_torcs())


def _own_track(path: Path) -> Track:
    folder = (path.parent if path.is_file() else path).resolve()
    file = folder / f"{folder.name}.xml"
    if not file.is_file():
        raise RacerError(f"{path} is no track: a track folder NAME holds the file NAME.xml, and {file} is missing.")
    header = section(read_track(file), "Header")
    return Track(folder.name, value(header, "category") or "road", value(header, "name") or folder.name, folder)


def find_track(name: str) -> Track:
    """An installed track by its name or title in any letter case, the user's own by its folder, or generated-N."""
    for track in tracks().values():
        if loose(name) == loose(track.name):
            return track
    for track in tracks().values():
        if loose(name) == loose(track.title):
            return track
    if "/" in name or (name and Path(name).is_dir()):
        return _own_track(Path(name).expanduser())
    if GENERATED_NAME.fullmatch(plain := name.lower()):
        return Track(plain, "road", plain, generated_folder(plain), is_generated=True)
    raise unknown("track", name, tracks(), _LISTING)


@cache
def _cars(torcs: Installation) -> dict[str, str]:
    files = [file for file in sorted(torcs.data.glob("cars/*/*.xml")) if file.stem == file.parent.name]
    titles = (re.search(r'<params name="([^"]*)"', file.read_text("utf-8", errors="replace")) for file in files)
    return {file.stem: title[1] if title else file.stem for file, title in zip(files, titles, strict=True)}


def cars() -> dict[str, str]:
    """Titles by name."""
    return _cars(find_torcs())


def find_car(name: str) -> str:
    for car, spelling in [*((car, car) for car in cars()), *cars().items()]:
        if loose(name) == loose(spelling):
            return car
    raise unknown("car", name, cars(), _LISTING)


@cache
def _robots(torcs: Installation) -> list[Robot]:
    found = []
    for module in sorted(folder.name for folder in (torcs.library / "drivers").iterdir()):
        file = torcs.data / "drivers" / module / f"{module}.xml"
        if module not in ("human", "scr_server") and file.is_file():
            slots = sections(read_params(file), "Robots", "index")
            found += [Robot(module, int(slot.get("name", "0")), value(slot, "car name")) for slot in slots]
    return found


def robot_slots() -> list[Robot]:
    """Debian's package lacks the cars of some."""
    return _robots(find_torcs())


def robots() -> list[Robot]:
    """Every robot slot whose car is installed."""
    installed = cars()
    return [robot for robot in robot_slots() if robot.car in installed]


def names_a_robot(name: str) -> bool:
    return name.lower().removeprefix("robot:").partition(":")[0] in {robot.module for robot in robot_slots()}


def find_robot(name: str, car: str, taken: Collection[Robot] = ()) -> Robot:
    """NAME or NAME:SLOT. A bare name means a free slot, in this car if there is one."""
    module, _, slot = name.lower().removeprefix("robot:").partition(":")
    own = [robot for robot in robots() if robot.module == module]
    named = [robot for robot in robot_slots() if robot.module == module and slot in ("", str(robot.slot))]
    if named and not set(named) & set(own):
        raise RacerError(f"The robot {name} cannot race: its car, {named[0].car}, is not installed. {_LISTING}")
    if not own:
        raise unknown("robot", module, (robot.module for robot in robots()), _LISTING)
    free = [robot for robot in own if robot not in taken and slot in ("", str(robot.slot))]
    if not free:
        slots = ", ".join(str(robot.slot) for robot in own)
        raise RacerError(f"The robot {name} has no such free slot. {module} has the slots {slots}; each races once.")
    return min(free, key=lambda robot: robot.car != car)
