"""Lays out the private folder that one TORCS runs in, so that the user's own profile is never touched."""

from collections.abc import Collection
from pathlib import Path
from xml.etree.ElementTree import Element

from sim_bridge.torcs.catalog import Robot, Track
from sim_bridge.torcs.install import Installation, find_module
from sim_bridge.torcs.livery import read_livery
from sim_bridge.torcs.params import new_params, read_params, sections, to_text, update, value
from sim_bridge.torcs.race import SCR_MODULE, Race, ScrCar
from sim_bridge.torcs.track_file import read_track
from sim_bridge.torcs.view import View


def _link_children(source: Path, target: Path, but: Collection[str] = ()) -> None:
    target.mkdir(parents=True)
    for child in source.iterdir():
        if child.name not in but:
            (target / child.name).symlink_to(child)


def _write(path: Path, root: Element | str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(root if isinstance(root, str) else to_text(root), "utf-8")


def _lay_track(track: Track, file: Path) -> None:
    # A real folder, because track files include TORCS's definitions by way of ../../..
    _link_children(track.folder, file.parent)
    if not track.is_installed:
        file.unlink(missing_ok=True)  # a link to the user's file
        _write(file, update(read_track(track.file), {"Header": {"category": file.parents[1].name}}))


def _paint(car: ScrCar | Robot, livery: Path, torcs: Installation, drivers: Path) -> None:
    """TORCS looks for a car's texture in its driver's folder first."""
    assert isinstance(car, ScrCar)
    _link_children(torcs.data / "drivers", drivers, but=[SCR_MODULE])
    (home := drivers / SCR_MODULE / str(car.slot)).mkdir(parents=True)
    read_livery(livery).save(home / f"{car.car}.rgb", "SGI")


def _name_in_torcs(car: ScrCar | Robot, torcs: Installation) -> str:
    if isinstance(car, ScrCar):  # TORCS keeps 31 bytes, and uses the name in parameter paths
        plain = "".join(
            letter if letter.isascii() and (letter.isalnum() or letter in " .-") else "_" for letter in car.name
        )
        return plain[:28] + (f" {car.slot + 1}" if car.slot else "")
    slots = sections(read_params(torcs.data / "drivers" / car.module / f"{car.module}.xml"), "Robots", "index")
    return next(value(slot, "name") for slot in slots if slot.get("name") == str(car.slot))


def write_profile(folder: Path, torcs: Installation, race: Race, view: View | None) -> None:
    _link_children(torcs.library, folder / "lib", but=["drivers"])
    _link_children(torcs.library / "drivers", folder / "lib/drivers", but=[SCR_MODULE])
    (folder / "lib/drivers" / SCR_MODULE).mkdir()
    (folder / "lib/drivers" / SCR_MODULE / f"{SCR_MODULE}.so").symlink_to(find_module())
    _link_children(torcs.data, folder / "data", but=["tracks", "drivers"] if view and view.livery else ["tracks"])
    if view and view.livery:
        _paint(race.grid[view.followed], view.livery, torcs, folder / "data/drivers")
    _lay_track(race.track, folder / "data" / race.track.place_in_torcs)
    (folder / "results/race").mkdir(parents=True)
    _write(folder / "race.xml", race.file())

    slots = {}
    for car in race.grid:
        if isinstance(car, ScrCar):
            name = _name_in_torcs(car, torcs)
            slots[str(car.slot)] = {"name": name, "team": name, "car name": car.car, "race number": car.slot + 1}
            if setup := car.setup_file():
                _write(folder / "drivers" / SCR_MODULE / f"setup-{car.slot}.xml", setup)
    _write(folder / "drivers" / SCR_MODULE / f"{SCR_MODULE}.xml", new_params({"Robots": {"index": slots}}))

    modules = {"track": "track", "simu": "simuv2", "graphic": "ssggraph"}
    _write(folder / "config/raceengine.xml", new_params({"Modules": modules}))
    if view:
        silence = {"Sound Settings": {"state": "disabled"}, "Menu Music": {"enable": "disabled"}}
        _write(folder / "config/sound.xml", new_params(silence))
        graphics = view.graphics_settings(_name_in_torcs(race.grid[view.followed], torcs))
        for name, values in (("screen.xml", view.screen_settings()), ("graph.xml", graphics)):
            _write(folder / "config" / name, update(read_params(torcs.data / "config" / name), values))
