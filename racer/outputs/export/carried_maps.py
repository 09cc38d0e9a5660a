"""The map that goes into an exported driver. Only a user's own is measured, so every computer writes the same file."""

from pathlib import Path

from racer.drivers.driver import Driver
from racer.drivers.entrant import DriverEntrant
from racer.navigation.shipped_maps import is_shipped
from sim_bridge.errors import RacerError
from sim_bridge.road.track_map import TrackMap


def map_to_carry(driver: Driver, track: str) -> TrackMap | None:
    """Of this track, or of the driver's first. A driver that goes anywhere has the shipped maps in any case."""
    if driver.goes_anywhere and not track:
        return None
    entrant, track = DriverEntrant(driver), track or driver.tracks[0]
    is_a_name = track == Path(track).name
    found = (is_a_name and entrant.stored_map(track)) or entrant.car_and_map(track)[1]
    if driver.goes_anywhere and not found:
        raise RacerError(
            f"{track} is no stock track, and without the local engine it cannot be measured. Export on Linux, or leave "
            f"--track out: {driver.name} maps an unknown track by itself."
        )
    if not (found and driver.interface.needs_map) or (driver.goes_anywhere and is_shipped(found)):
        return None
    return found
