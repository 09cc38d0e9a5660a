"""The installed tracks, cars and robots, found by the names that people type."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import Element

from sim_bridge.errors import RacerError, unknown
from sim_bridge.torcs import cars_134, tracks_134
from sim_bridge.torcs.generated import GENERATED_NAME, generated_folder
from sim_bridge.torcs.install import OLDER, STOCK, Installation, find_torcs
from sim_bridge.torcs.own_torcs import Contents, definition_in
from sim_bridge.torcs.params import read_params, section, sections, value
from sim_bridge.torcs.proofread import loose, spelt_as
from sim_bridge.torcs.track_file import read_installed_track, read_track

_LISTING = "`racer list` shows them all."


def plain(name: str) -> str:
    """TORCS builds paths from the names of cars and tracks."""
    return re.sub(r"[^A-Za-z0-9-]", "_", name)[:64]


@dataclass(frozen=True)
class Track:
    """A circuit, on the TORCS that races it."""

    name: str
    category: str
    title: str
    folder: Path
    torcs: Installation
    is_installed: bool = False  # it is one of that TORCS's tracks
    is_generated: bool = False

    @property
    def file(self) -> Path:
        return definition_in(generated_folder(self.name) if self.is_generated else self.folder)

    @property
    def is_stock(self) -> bool:
        """Whether TORCS gets the installed file itself, and not what we write from it."""
        return self.is_installed and self.torcs.is_stock

    @property
    def place_in_torcs(self) -> Path:
        """Of its file in a profile's data."""
        category, name = (part if self.is_stock else plain(part) for part in (self.category, self.name))
        return Path("tracks", category, name, f"{name}.xml")

    @property
    def reference(self) -> str:
        """The spelling to store: a name, or the full path of the user's own track."""
        return self.name if self.is_installed or self.is_generated else str(self.folder)

    def definition(self) -> Element:
        """The whole track, in the terms of 1.3.7."""
        root = (read_installed_track if self.is_installed else read_track)(self.file, self.torcs)
        if self.torcs.version == OLDER:
            tracks_134.flatten_kerbs(root)
            if self.is_installed and not self.torcs.folder:
                tracks_134.give_data(root, self.name)
        return root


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


def _by_name(folders: Iterable[Path], stock: Iterable[Path]) -> dict[str, Path]:
    """A folder from Windows may be in any letter case. It goes by the stock spelling, which maps and robots know."""
    spellings = {folder.name.lower(): folder.name for folder in stock}
    return {spellings.get(folder.name.lower(), folder.name): folder for folder in folders}


@lru_cache(maxsize=8)
def _tracks(torcs: Installation, folders: tuple[Path, ...]) -> dict[str, Track]:
    found = _by_name(folders, Contents(torcs.data).track_folders() if torcs.folder else ())
    return {
        name: Track(name, folder.parent.name.lower(), _header(definition_in(folder), "name"), folder, torcs, True)
        for name, folder in found.items()
        if not (torcs.reference == OLDER and name in tracks_134.OTHER_CIRCUITS)
    }


def tracks(torcs: str | Installation = STOCK) -> dict[str, Track]:
    torcs = find_torcs(torcs)
    return _tracks(torcs, tuple(torcs.contents.track_folders()))


def _own_track(path: Path, torcs: Installation) -> Track:
    folder = (path.parent if path.is_file() else path).resolve()
    if not (file := definition_in(folder)).is_file():
        raise RacerError(f"{path} is no track: a track folder NAME holds the file NAME.xml, and {file} is missing.")
    header = section(read_track(file, torcs), "Header")
    return Track(folder.name, value(header, "category") or "road", value(header, "name") or folder.name, folder, torcs)


def _installed_track(name: str, torcs: Installation) -> Track | None:
    installed = tracks(torcs).values()
    spellings = [*((track, track.name) for track in installed), *((track, track.title) for track in installed)]
    return next((track for track, spelling in spellings if loose(name) == loose(spelling)), None)


def find_track(name: str, torcs: str | Installation = STOCK) -> Track:
    """An installed track by its name or title in any letter case, the user's own by its folder, or generated-N."""
    torcs = find_torcs(torcs)
    if track := _installed_track(name, torcs):
        return track
    if stock := _installed_track(name, find_torcs()):
        if torcs.folder:
            raise RacerError(
                f"There is no track {stock.name} in {torcs}. Add it there, or give `--track {stock.folder}`."
            )
        raise RacerError(
            f"In {torcs}, {stock.name} is another circuit, of {tracks_134.OTHER_CIRCUITS[stock.name]:,} m, which "
            f"stock TORCS does not have. Give --torcs the folder of a {torcs}, such as the league's kit."
        )
    if "/" in name or (name and Path(name).is_dir()):
        return _own_track(Path(name).expanduser(), torcs)
    if GENERATED_NAME.fullmatch(lowered := name.lower()):
        return Track(lowered, "road", lowered, generated_folder(lowered), torcs, is_generated=True)
    raise unknown("track", name, tracks(torcs), _LISTING)


def _car_folders(torcs: Installation) -> dict[str, Path]:
    found = _by_name(torcs.contents.car_folders(), Contents(torcs.data).car_folders() if torcs.folder else ())
    if torcs.folder:
        return {plain(name): folder for name, folder in found.items()}
    return {name: folder for name, folder in found.items() if torcs.is_stock or name not in cars_134.ABSENT}


def car_folder(torcs: Installation, car: str) -> Path:
    return _car_folders(torcs)[find_car(car, torcs)]


def cars(torcs: str | Installation = STOCK) -> dict[str, str]:
    """Titles by name."""
    titles = {}
    for name, folder in _car_folders(find_torcs(torcs)).items():
        title = re.search(r'<params name="([^"]*)"', definition_in(folder).read_text("utf-8", errors="replace"))
        titles[name] = title[1] if title else name
    return titles


def find_car(name: str, torcs: str | Installation = STOCK) -> str:
    torcs = find_torcs(torcs)
    if car := spelt_as(name, _car_folders(torcs)):
        return car
    for car, title in cars(torcs).items():
        if loose(name) == loose(title):
            return car
    if stock := spelt_as(name, cars()):
        raise RacerError(f"There is no car {stock} in {torcs}. Choose another car, or another TORCS.")
    raise unknown("car", name, cars(torcs), _LISTING)


@lru_cache(maxsize=64)
def _slots(file: Path, changed_at: int) -> list[Robot]:
    slots = sections(read_params(file), "Robots", "index")
    return [Robot(file.stem, int(slot.get("name", "0")), value(slot, "car name")) for slot in slots]


def robot_slots() -> list[Robot]:
    """Debian's package lacks the cars of some."""
    torcs, found = find_torcs(), []
    for module in sorted(folder.name for folder in (torcs.library / "drivers").iterdir()):
        file = torcs.data / "drivers" / module / f"{module}.xml"
        if module not in ("human", "scr_server") and file.is_file():
            found += _slots(file, file.stat().st_mtime_ns)
    return found


def robots(torcs: str | Installation = STOCK) -> list[Robot]:
    """Every robot slot whose car that TORCS has."""
    installed = _car_folders(find_torcs(torcs))
    return [robot for robot in robot_slots() if robot.car in installed]


def names_a_robot(name: str) -> bool:
    return name.lower().removeprefix("robot:").partition(":")[0] in {robot.module for robot in robot_slots()}


def find_robot(name: str, car: str, taken: Collection[Robot] = (), torcs: str | Installation = STOCK) -> Robot:
    """NAME or NAME:SLOT. A bare name means a free slot, in this car if there is one."""
    module, _, slot = name.lower().removeprefix("robot:").partition(":")
    own = [robot for robot in robots(torcs) if robot.module == module]
    named = [robot for robot in robot_slots() if robot.module == module and slot in ("", str(robot.slot))]
    if named and not set(named) & set(own):
        where = "" if find_torcs(torcs).is_stock else f" in {find_torcs(torcs)}"
        raise RacerError(f"The robot {name} cannot race: its car, {named[0].car}, is not installed{where}. {_LISTING}")
    if not own:
        raise unknown("robot", module, (robot.module for robot in robots(torcs)), _LISTING)
    free = [robot for robot in own if robot not in taken and slot in ("", str(robot.slot))]
    if not free:
        slots = ", ".join(str(robot.slot) for robot in own)
        raise RacerError(f"The robot {name} has no such free slot. {module} has the slots {slots}; each races once.")
    return min(free, key=lambda robot: robot.car != car)
