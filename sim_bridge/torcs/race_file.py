"""A user's TORCS race file, turned into the one race that we run from it."""

from pathlib import Path
from xml.etree.ElementTree import Element

from sim_bridge.errors import RacerError, require
from sim_bridge.notices import warn_once
from sim_bridge.torcs.catalog import Robot, find_car, find_track, robot_slots, robots
from sim_bridge.torcs.install import STOCK, Installation
from sim_bridge.torcs.params import read_params, section, sections, value
from sim_bridge.torcs.proofread import ANY_NAME, NUMBER, TEXT, UNREAD, Schema, proofread, spelt_as, suggestion
from sim_bridge.torcs.race import MOST_CARS, SCR_MODULE, SESSION, Race, ScrCar
from sim_bridge.torcs.survey import survey
from sim_bridge.torcs.units import number

DEFAULT_LAPS = 30  # TORCS's
_FOR_MENUS = ("maximum number", "focused module", "focused idx")
_LISTINGS: Schema = {
    "Tracks": {ANY_NAME: {"name": TEXT, "category": TEXT}, **dict.fromkeys(_FOR_MENUS, UNREAD)},
    "Races": {ANY_NAME: {"name": TEXT}},
    "Drivers": {ANY_NAME: {"module": TEXT, "idx": NUMBER}, **dict.fromkeys(_FOR_MENUS, UNREAD)},
    ANY_NAME: UNREAD,
}


def _listed(root: Element, listing: str, path: Path) -> list[Element]:
    """TORCS goes by the numbers that the entries are named with, not by their order in the file."""
    entries = sections(root, listing)
    if not entries:
        raise RacerError(f"{path} lists nothing under '{listing}'. Use a race file, such as TORCS's quickrace.xml.")
    numbered = all(entry.attrib["name"].isdecimal() for entry in entries)
    return sorted(entries, key=lambda entry: float(entry.attrib["name"])) if numbered else entries


def _whole(parent: Element, name: str, fallback: int, path: Path) -> int:
    found = number(parent, name, fallback)
    require(
        found >= 0 and found == int(found), f"In {path}, {name!r}", value(parent, name), "a whole number, 0 or more"
    )
    return int(found)


def _grid(root: Element, car: str, torcs: Installation, path: Path) -> list[ScrCar | Robot]:
    """Like TORCS, it leaves out a robot that cannot be loaded."""
    grid: list[ScrCar | Robot] = []
    modules = [SCR_MODULE, "human", *(robot.module for robot in robot_slots())]
    for entry in _listed(root, "Drivers", path):
        written, slot = value(entry, "module"), _whole(entry, "idx", 0, path)
        module = spelt_as(written, modules)
        robot = next((robot for robot in robot_slots() if (robot.module, robot.slot) == (module, slot)), None)
        if module == "human":
            raise RacerError(f"{path} has a human driver. Name the module {SCR_MODULE} in that place.")
        if module == SCR_MODULE:
            grid.append(ScrCar(find_car(car, torcs), slot))
        elif robot in grid:
            raise RacerError(f"{path} lists {module} {slot} twice. Give one of them another idx.")
        elif robot and robot in robots(torcs):
            grid.append(robot)
        elif robot:
            warn_once(f"Racing without {module} {slot}: its car, {robot.car}, is not installed.")
        elif module:
            warn_once(f"Racing without {module} {slot}: that robot has no such idx.")
        else:
            warn_once(f"Racing without {written!r}{suggestion(written, modules)}: no such robot is installed.")
    return grid


def _session(root: Element, cars: int, path: Path) -> Element:
    """The first in which all the cars drive together."""
    for entry in _listed(root, "Races", path):
        written = value(entry, "name")
        name = spelt_as(written, (child.attrib["name"] for child in sections(root)))
        if name is None:
            raise RacerError(f"{path} lists the race {written!r} under 'Races', but has no section of that name.")
        alone = Element("params")
        alone.append(rules := section(root, name))
        proofread(alone, {name: SESSION}, str(path))
        if value(rules, "type") != "qualifications" or cars == 1:
            return rules
        warn_once(f"Skipping {name!r}: in qualifications the cars drive one at a time. The grid is as listed.")
    raise RacerError(f"{path} has only qualifications, one car at a time. Make its type race, or list one driver.")


def read_race(path: Path, car: str, torcs: str | Installation = STOCK) -> Race:
    """On the file's first track, with this car for each SCR client."""
    root = proofread(read_params(path), _LISTINGS, str(path))
    track = find_track(value(_listed(root, "Tracks", path)[0], "name"), torcs)
    grid = _grid(root, car, track.torcs, path)
    rules = _session(root, len(grid), path)
    if len(grid) > (most := _whole(rules, "maximum drivers", MOST_CARS, path)):
        warn_once(f"Racing with the first {most} drivers only, the 'maximum drivers' of {path}.")
    if not any(isinstance(entry, ScrCar) for entry in grid[:most]):
        raise RacerError(
            f"{path} has no driver of the module {SCR_MODULE}, so no client can join. Add one under 'Drivers'."
        )
    metres = number(rules, "distance", 0)
    require(metres >= 0, f"In {path}, 'distance'", value(rules, "distance"), "0 or more")
    if metres:
        laps = int(metres / survey(track, ScrCar(find_car(car, torcs))).map.length) + 1
    else:
        laps = _whole(rules, "laps", DEFAULT_LAPS, path)
    return Race(track, tuple(grid[:most]), laps, template=Race.template_of(rules))
