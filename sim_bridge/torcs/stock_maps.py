"""The maps of all installed tracks. They are cached, since each takes a TORCS to measure."""

from contextlib import suppress

import numpy as np

from sim_bridge.cache import Arrays, cached
from sim_bridge.errors import RacerError
from sim_bridge.road.track_map import TrackMap
from sim_bridge.torcs.catalog import Track, cars, tracks
from sim_bridge.torcs.fingerprint import race_fingerprint
from sim_bridge.torcs.install import STOCK, Installation
from sim_bridge.torcs.race import Race, ScrCar
from sim_bridge.torcs.survey import survey


def _map_of(track: Track) -> TrackMap:
    any_car = ScrCar(next(iter(cars(track.torcs))))

    def measure() -> Arrays:
        found = survey(track, any_car).map
        return {"length": np.array(found.length), "samples": found.samples}

    saved = cached(f"maps/{track.name}", lambda: race_fingerprint(Race(track, (any_car,))), measure)
    return TrackMap(track.name, float(saved["length"]), saved["samples"])


def stock_maps(torcs: str | Installation = STOCK) -> list[TrackMap]:
    maps = []
    for track in tracks(torcs).values():
        with suppress(RacerError):  # one that TORCS cannot load is on no server either
            maps.append(_map_of(track))
    return maps
