"""All that decides how a race goes, as one text. Whatever is measured in a race is cached under it."""

import re
from pathlib import Path

from sim_bridge.cache import digest, fingerprint
from sim_bridge.torcs.catalog import Robot, Track, car_folder
from sim_bridge.torcs.install import Installation, find_module
from sim_bridge.torcs.own_torcs import definition_in
from sim_bridge.torcs.params import to_text
from sim_bridge.torcs.race import Race, ScrCar

LOOKS = (".rgb", ".png", ".jpg", ".xcf", ".ac", ".acc", ".wav")  # pictures, models and sounds decide nothing
_INCLUDED = re.compile(rb"""SYSTEM\s+["']([^"'\0]+)["']""")


def _files_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*") if file.suffix not in LOOKS)


def engine_files(torcs: Installation) -> list[Path]:
    libraries = ("lib/*.so", "modules/simu/*.so", "modules/track/*.so")
    return [torcs.program, find_module(), *sorted(file for kind in libraries for file in torcs.library.glob(kind))]


def car_files(torcs: Installation, car: str) -> list[Path]:
    return [definition_in(car_folder(torcs, car)), *torcs.contents.category_files()]


def _track_fingerprint(track: Track) -> str:
    if not track.is_generated and (track.torcs.folder or not track.is_installed):
        return digest(to_text(track.definition()))  # as TORCS gets it, with the included files written out
    addresses = _INCLUDED.findall(track.file.read_bytes())
    return fingerprint(track.file, *(track.folder / address.decode(errors="replace") for address in addresses))


def _car_fingerprint(torcs: Installation, car: ScrCar | Robot) -> str:
    files = car_files(torcs, car.car)
    if isinstance(car, Robot):  # its program, its set-ups and its racing lines
        files += _files_in(torcs.library / "drivers" / car.module) + _files_in(torcs.data / "drivers" / car.module)
    return digest(fingerprint(*files), [str(file) for file in files])


def race_fingerprint(race: Race) -> str:
    torcs = race.track.torcs
    cars = [_car_fingerprint(torcs, car) for car in race.grid]
    return digest(race, torcs, fingerprint(*engine_files(torcs)), _track_fingerprint(race.track), cars)
