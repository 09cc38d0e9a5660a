"""Chooses between the map that a driver has learned with and today's survey of the track."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from sim_bridge.notices import warn_once
from sim_bridge.road.track_map import TrackMap


def _is_same(one: TrackMap, other: TrackMap) -> bool:
    return one.name == other.name and np.array_equal(one.samples, other.samples)


def without_repeats(maps: Sequence[TrackMap]) -> list[TrackMap]:
    """Equal maps become one object, so that a driver stores it once."""
    return [next(first for first in maps if _is_same(first, own)) for own in maps]


def _with_all_columns(own: TrackMap, surveyed: TrackMap) -> TrackMap:
    """An older map takes the columns that it lacks from today's."""
    lacking = surveyed.samples[:, own.samples.shape[1] :]
    return replace(own, samples=np.hstack([own.samples, lacking])) if lacking.size else own


def map_to_drive_by(learned: Iterable[TrackMap], surveyed: TrackMap) -> TrackMap:
    """A driver keeps its own map unless the track has changed, since even small differences alter its laps."""
    namesakes = [own for own in learned if own.name == surveyed.name]
    namesakes.sort(key=lambda own: not _is_same(own, surveyed))  # it may have learned the track on several TORCS
    fitting = next((own for own in namesakes if own.matches(surveyed)), None)
    if namesakes and not fitting:
        warn_once(f"{surveyed.name} has changed since the driver was trained on it. It drives by the new map.")
    return _with_all_columns(fitting, surveyed) if fitting else surveyed
