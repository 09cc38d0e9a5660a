"""Lays out the private folder that one TORCS runs in, so that the user's own profile is never touched."""

from collections.abc import Collection, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from sim_bridge.torcs.car_file import car_definition
from sim_bridge.torcs.catalog import Robot, Track, car_folder, plain
from sim_bridge.torcs.install import Installation, find_module
from sim_bridge.torcs.livery import Livery, painted
from sim_bridge.torcs.own_torcs import children
from sim_bridge.torcs.params import new_params, read_params, section, sections, to_text, update, value
from sim_bridge.torcs.player import PREFERENCES, preferences
from sim_bridge.torcs.race import SCR_MODULE, Race, ScrCar
from sim_bridge.torcs.view import View

NAME_COLOUR = {"red": 1, "green": 1, "blue": 0}  # of the followed car in the window's standings; by default black


def _link_children(source: Path, target: Path, but: Collection[str] = ()) -> None:
    target.mkdir(parents=True)
    for child in source.iterdir():
        if child.name not in but:
            (target / child.name).symlink_to(child)


def _write(path: Path, root: Element | str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(root if isinstance(root, str) else to_text(root), "utf-8")


def _link_looks(sources: list[Path], target: Path) -> None:
    """Models and pictures, also in lower case, as files from Windows ask for them. A later source outranks."""
    target.mkdir(parents=True)
    files = [file for source in sources for file in children(source) if file.suffix.lower() != ".xml"]
    by_name = {name: file for file in files for name in (file.name.lower(), file.name)}
    for name, file in by_name.items():
        (target / name).symlink_to(file)


def _lay_track(track: Track, file: Path) -> None:
    if track.is_stock:  # a real folder, because track files include TORCS's definitions by way of ../../..
        _link_children(track.folder, file.parent)
        return
    _link_looks([] if track.is_generated else [track.folder], file.parent)
    _write(file, update(track.definition(), {"Header": {"category": file.parents[1].name}}))


def _lay_cars(race: Race, data: Path) -> None:
    """Each car's file is complete, so its category has nothing left to say."""
    torcs = race.track.torcs
    for car in {entry.car for entry in race.grid}:
        _link_looks([torcs.data / "cars" / car, car_folder(torcs, car)], data / "cars" / car)
        definition = car_definition(torcs, car)
        category = plain(value(section(definition, "Car"), "category"))
        _write(data / "cars" / car / f"{car}.xml", update(definition, {"Car": {"category": category}}))
        _write(data / "categories" / f"{category}.xml", new_params({"Car": {"category": category}}))


def _paint(race: Race, liveries: Sequence[Livery], drivers: Path) -> None:
    """TORCS looks for a car's texture in its driver's folder first. The rest of a robot's folders stays as it is."""
    torcs = race.track.torcs
    painted_cars = [(car, livery) for car, livery in zip(race.grid, liveries, strict=True) if livery]
    robots = [car for car, _ in painted_cars if isinstance(car, Robot)]
    modules = {robot.module for robot in robots}
    _link_children(torcs.data / "drivers", drivers, but=[SCR_MODULE, *modules])
    for module in modules:
        slots = [str(robot.slot) for robot in robots if robot.module == module]
        _link_children(torcs.data / "drivers" / module, drivers / module, but=slots)
    for car, livery in painted_cars:
        home, name = Path(car.module if isinstance(car, Robot) else SCR_MODULE, str(car.slot)), f"{car.car}.rgb"
        if isinstance(car, Robot) and (torcs.data / "drivers" / home).is_dir():
            _link_children(torcs.data / "drivers" / home, drivers / home, but=[name])
        (drivers / home).mkdir(parents=True, exist_ok=True)
        painted(car_folder(torcs, car.car) / name, livery).save(drivers / home / name, "SGI")


def _name_in_torcs(car: ScrCar | Robot, torcs: Installation) -> str:
    if isinstance(car, ScrCar):  # TORCS keeps 31 bytes, and uses the name in parameter paths
        plain = "".join(
            letter if letter.isascii() and (letter.isalnum() or letter in " .-") else "_" for letter in car.name
        )
        return plain[:28] + (f" {car.slot + 1}" if car.slot else "")
    slots = sections(read_params(torcs.data / "drivers" / car.module / f"{car.module}.xml"), "Robots", "index")
    return next(value(slot, "name") for slot in slots if slot.get("name") == str(car.slot))


def write_profile(folder: Path, race: Race, view: View | None) -> None:
    torcs = race.track.torcs
    _link_children(torcs.library, folder / "lib", but=["drivers"])
    _link_children(torcs.library / "drivers", folder / "lib/drivers", but=[SCR_MODULE])
    (folder / "lib/drivers" / SCR_MODULE).mkdir()
    (folder / "lib/drivers" / SCR_MODULE / f"{SCR_MODULE}.so").symlink_to(find_module())
    liveries = view.liveries if view else ()
    rewritten = ["tracks", *["drivers"] * any(liveries), *["cars", "categories"] * (not torcs.is_stock)]
    _link_children(torcs.data, folder / "data", but=rewritten)
    if not torcs.is_stock:
        _lay_cars(race, folder / "data")
    if any(liveries):
        _paint(race, liveries, folder / "data/drivers")
    _lay_track(race.track, folder / "data" / race.track.place_in_torcs)
    (folder / "results/race").mkdir(parents=True)
    _write(folder / "race.xml", race.file())

    slots = {}
    for car in race.grid:
        if isinstance(car, ScrCar):
            name = _name_in_torcs(car, torcs)
            slots[str(car.slot)] = {"name": name, "team": name, "car name": car.car, "race number": car.slot + 1}
            slots[str(car.slot)] |= NAME_COLOUR
            if setup := car.setup_file(torcs):
                _write(folder / "drivers" / SCR_MODULE / f"setup-{car.slot}.xml", setup)
    _write(folder / "drivers" / SCR_MODULE / f"{SCR_MODULE}.xml", new_params({"Robots": {"index": slots}}))

    modules = {"track": "track", "simu": "simuv2", "graphic": "ssggraph"}
    _write(folder / "config/raceengine.xml", new_params({"Modules": modules}))
    if view and view.with_person:
        _write(folder / "drivers/human/human.xml", new_params({"Robots": {"index": {"1": {"name": "human"}}}}))
        _write(folder / PREFERENCES, preferences(torcs))
    if view:
        silence = {"Sound Settings": {"state": "disabled"}, "Menu Music": {"enable": "disabled"}}
        _write(folder / "config/sound.xml", new_params(silence))
        graphics = view.graphics_settings(_name_in_torcs(race.grid[view.followed], torcs))
        for name, values in (("screen.xml", view.screen_settings()), ("graph.xml", graphics)):
            _write(folder / "config" / name, update(read_params(torcs.data / "config" / name), values))
