"""Has TORCS measure a track and a car."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sim_bridge.errors import RacerError, TorcsFault
from sim_bridge.task.car import CarSpec
from sim_bridge.task.track_map import MAP_COLUMNS, TrackMap
from sim_bridge.torcs.catalog import Track
from sim_bridge.torcs.install import find_torcs
from sim_bridge.torcs.params import beyond_limits, parse_params, read_params
from sim_bridge.torcs.process import TorcsProcess
from sim_bridge.torcs.race import Race, ScrCar

WIDEST_GAP = 5.0  # metres between the track's end and its start


@dataclass(frozen=True)
class Survey:
    map: TrackMap
    car: CarSpec
    fuel: float


def survey(track: Track, car: ScrCar) -> Survey:
    return _survey(track, car, track.file.stat().st_mtime_ns)


@lru_cache(maxsize=64)
def _survey(track: Track, car: ScrCar, edited: int) -> Survey:
    if car.setup:  # TORCS checks the top sections only, and clamps the rest without a word
        limits = read_params(find_torcs().data / "cars" / car.car / f"{car.car}.xml")
        if faults := list(beyond_limits(parse_params(car.setup.encode(), "The car set-up"), limits)):
            raise RacerError(f"The set-up is outside the limits of {car.car}: {'; '.join(faults)}.")
    process = TorcsProcess(Race(track, (car,)), {"SURVEY": 1})
    try:
        found = process.wait_for("survey", patience=30)
        samples = np.fromfile(process.folder / "track.f32", np.float32).reshape(-1, len(MAP_COLUMNS))
        output = (process.folder / "output.log").read_text(errors="replace")
    except TorcsFault as fault:
        raise RacerError(f"TORCS cannot load {track.file}; check that file, or run `racer doctor`. {fault}") from None
    finally:
        process.close()
    if not (found["gap"] < WIDEST_GAP and len(samples) > 50 and np.isfinite(samples).all()):
        raise RacerError(
            f"The track {track.file} is no closed circuit: it is {found['length']:.0f} m long and ends "
            f"{found['gap']:.0f} m from its start. Close the loop in the track editor."
        )
    # TORCS only mentions such a value, and races with the nearest allowed one.
    if refused := re.search(rf'parameter (".*?".*?) in \(.*setup-{car.slot}\.xml', output):
        raise RacerError(f"The fuel or set-up is outside the limits of {car.car}, in SI units: {refused[1]}.")
    spec = CarSpec(
        ratios=tuple(found["ratios"]),
        rev_limit=found["rev_limit"],
        peak_torque_revs=found["peak_torque_revs"],
        free_acceleration=found["peak_torque"] / found["engine_inertia"],
        wheel_radii=tuple(found["wheel_radii"]),
        driven=found["drive"],
    )
    return Survey(TrackMap(track.name, found["length"], samples), spec, found["fuel"])
