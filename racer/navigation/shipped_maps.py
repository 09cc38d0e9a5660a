"""The maps of TORCS's stock tracks, as benchmarks/survey_stock.py has measured them. They need no TORCS to read."""

from functools import cache
from pathlib import Path

from racer.navigation.packed_maps import unpack_maps
from racer.navigation.recognition import LAP_TOLERANCE
from sim_bridge.road.track_map import TrackMap

SHIPPED_MAPS_FILE = Path(__file__).with_name("stock.maps")


@cache
def shipped_maps() -> tuple[TrackMap, ...]:
    return tuple(unpack_maps(SHIPPED_MAPS_FILE.read_bytes()))


def _as_long_as(track: TrackMap) -> list[TrackMap]:
    return [shipped for shipped in shipped_maps() if abs(shipped.length - track.length) < LAP_TOLERANCE]


def is_shipped(track: TrackMap) -> bool:
    return any(shipped.name == track.name and track.matches(shipped) for shipped in _as_long_as(track))


def twins_of(track: TrackMap) -> list[TrackMap]:
    """The other stock tracks of its length."""
    return [shipped for shipped in _as_long_as(track) if not track.matches(shipped)]
