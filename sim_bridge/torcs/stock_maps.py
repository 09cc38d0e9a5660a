"""The maps of all installed tracks. They are cached, since each takes a TORCS to measure."""

import hashlib
import io
from contextlib import suppress
from zipfile import BadZipFile

import numpy as np

from sim_bridge.cache import cache_folder, write_cached
from sim_bridge.errors import RacerError
from sim_bridge.road.track_map import MAP_COLUMNS, TrackMap
from sim_bridge.torcs.catalog import Track, cars, tracks
from sim_bridge.torcs.race import ScrCar
from sim_bridge.torcs.survey import survey

SURVEY_VERSION = 2  # a new one sets the cached maps aside


def _map_of(track: Track) -> TrackMap:
    key = hashlib.sha256(track.file.read_bytes() + repr((MAP_COLUMNS, SURVEY_VERSION)).encode()).hexdigest()[:16]
    file = cache_folder() / f"map-{track.name}-{key}.npz"
    with suppress(OSError, ValueError, EOFError, KeyError, BadZipFile), np.load(file) as saved:
        return TrackMap(track.name, float(saved["length"]), saved["samples"])
    found, packed = survey(track, ScrCar(next(iter(cars())))).map, io.BytesIO()
    np.savez(packed, length=found.length, samples=found.samples)
    with suppress(OSError):  # a cache that cannot be written only costs time
        write_cached(file, packed.getvalue())
    return found


def stock_maps() -> list[TrackMap]:
    maps = []
    for track in tracks().values():
        with suppress(RacerError):  # one that TORCS cannot load is on no server either
            maps.append(_map_of(track))
    return maps
