"""Has TORCS measure a track and a car."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from sim_bridge.errors import RacerError, TorcsFault
from sim_bridge.road.track_map import MAP_COLUMNS, TrackMap
from sim_bridge.task.car_spec import CarSpec
from sim_bridge.torcs.car_setup import fuel_flow
from sim_bridge.torcs.catalog import Track
from sim_bridge.torcs.fingerprint import race_fingerprint
from sim_bridge.torcs.process import TorcsProcess
from sim_bridge.torcs.race import Race, ScrCar

WIDEST_GAP = 5.0  # metres between the track's end and its start


@dataclass(frozen=True)
class Survey:
    map: TrackMap
    car: CarSpec
    fuel: float
    race: Race  # of the one car that was measured

    @cached_property
    def fuel_flow(self) -> float:
        """Litres a second at peak power. It is slow to work out, and only a race's preflight asks."""
        return fuel_flow(self.race.grid[0].car, self.race.track.torcs)


def survey(track: Track, car: ScrCar) -> Survey:
    race = Race(track, (replace(car, slot=0, name=""),))
    return _survey(race, race_fingerprint(race))


@lru_cache(maxsize=64)
def _survey(race: Race, fingerprint: str) -> Survey:
    """The fingerprint is an argument so that a survey does not outlive an edited file."""
    track, process = race.track, TorcsProcess(race, {"SURVEY": 1})
    try:
        found = process.wait_for("survey", patience=30)
        samples = np.fromfile(process.folder / "track.f32", np.float32).reshape(-1, len(MAP_COLUMNS))
    except TorcsFault as fault:
        raise RacerError(f"TORCS cannot load {track.file}; check that file, or run `racer doctor`. {fault}") from None
    finally:
        process.close()
    if not (found["gap"] < WIDEST_GAP and len(samples) > 50 and np.isfinite(samples).all()):
        raise RacerError(
            f"The track {track.file} is no closed circuit: it is {found['length']:.0f} m long and ends "
            f"{found['gap']:.0f} m from its start. Close the loop in the track editor."
        )
    spec = CarSpec(
        ratios=tuple(found["ratios"]),
        rev_limit=found["rev_limit"],
        peak_torque_revs=found["peak_torque_revs"],
        free_acceleration=found["peak_torque"] / found["engine_inertia"],
        wheel_radii=tuple(found["wheel_radii"]),
        driven=found["drive"],
    )
    return Survey(TrackMap(track.name, found["length"], samples), spec, found["fuel"], race)
