"""Chooses between the map that a driver has learned with and today's survey of the track."""

from collections.abc import Iterable

from sim_bridge.notices import warn_once
from sim_bridge.road.track_map import TrackMap


def map_to_drive_by(learned: Iterable[TrackMap], surveyed: TrackMap) -> TrackMap:
    """A driver keeps its own map unless the track has changed, since even small differences alter its laps."""
    namesakes = [own for own in learned if own.name == surveyed.name]
    fitting = next((own for own in namesakes if own.matches(surveyed)), None)
    if namesakes and not fitting:
        warn_once(f"{surveyed.name} has changed since the driver was trained on it. It drives by the new map.")
    return fitting or surveyed
