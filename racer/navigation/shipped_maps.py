"""The maps of TORCS's stock tracks, as benchmarks/survey_stock.py has measured them. They need no TORCS to read."""

from functools import cache
from pathlib import Path

from racer.navigation.packed_maps import unpack_maps
from sim_bridge.road.track_map import TrackMap

SHIPPED_MAPS_FILE = Path(__file__).with_name("stock.maps")


@cache
def shipped_maps() -> tuple[TrackMap, ...]:
    return tuple(unpack_maps(SHIPPED_MAPS_FILE.read_bytes()))
