"""The Atlas with its look-ups of every step in C. Exported drivers use the plain one."""

import ctypes
from collections.abc import Sequence
from ctypes import POINTER, Structure, c_double, c_int64, c_void_p
from functools import cache
from typing import Any

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.compiled import first_number, load_library
from sim_bridge.road import atlas
from sim_bridge.road.atlas import AIM_TIMES, LIMIT_TIMES, Atlas, Feature
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import COLUMN_COUNT, Telemetry


class Layout(Structure):
    _fields_ = (("cars", c_int64), ("rows", c_void_p), ("first_row", c_void_p), ("rows_per_metre", c_void_p))


class Table(Structure):
    _fields_ = (("values", c_void_p), ("columns", c_int64))


@cache
def _library() -> ctypes.CDLL | None:
    library = load_library("sim_bridge.road.native.atlas")
    if not library:
        return None
    first: list[Any] = [POINTER(Layout), POINTER(c_double), POINTER(c_double), POINTER(Table)]
    library.at_present.argtypes = library.ahead.argtypes = library.limits.argtypes = first
    library.at_places.argtypes = [*first, c_int64]
    library.lookahead.argtypes, library.clearance.argtypes = [*first, POINTER(Table)], [*first, c_double]
    return library


class NativeAtlas(Atlas):
    def __init__(self, maps: Sequence[TrackMap], with_sketches: bool = False) -> None:
        super().__init__(maps, with_sketches)
        arrays = (self._rows, self._first_row, self._rows_per_metre)
        self.layout = Layout(len(maps), *(array.ctypes.data for array in arrays))
        self._described: dict[Feature, Table] = {}

    def __reduce__(self) -> tuple[object, ...]:
        """A copy must not keep the addresses of this one's arrays."""
        return (
            Atlas.__new__,
            (Atlas,),
            {name: own for name, own in vars(self).items() if name not in ("layout", "_described")},
        )

    def describe(self, feature: Feature) -> Table:
        if feature not in self._described:
            values, _ = self._table(feature)
            self._described[feature] = Table(values.ctypes.data, values.shape[1])
        return self._described[feature]

    def _call(self, function: str, given: Array, shape: tuple[int, ...], *arguments: object) -> Array:
        out = np.empty(shape)
        getattr(_library(), function)(self.layout, first_number(given), first_number(out), *arguments)
        return out

    def _per_car(self, function: str, telemetry: Telemetry, columns: int, *arguments: object) -> Array:
        return self._call(function, self.states(telemetry), (len(self._rows), columns), *arguments)

    def states(self, telemetry: Telemetry) -> Array:
        assert telemetry.data.shape == (len(self._rows), COLUMN_COUNT)  # C checks no bounds
        return telemetry.data

    def here(self, feature: Feature, telemetry: Telemetry) -> Array:
        table = self.describe(feature)
        return self._per_car("at_present", telemetry, table.columns, table)

    def ahead(self, feature: Feature, telemetry: Telemetry) -> Array:
        table = self.describe(feature)
        return self._call("ahead", self.states(telemetry), (len(AIM_TIMES), len(self._rows), table.columns), table)

    def at_places(self, feature: Feature, from_start: Array) -> Array:
        table, cars = self.describe(feature), len(self._rows)
        if from_start.shape[-1:] != (cars,) or not from_start.size:  # numpy broadcasts these, or refuses them
            return super().at_places(feature, from_start)
        return self._call("at_places", from_start, (*from_start.shape, table.columns), table, from_start.size // cars)

    def lookahead(self, telemetry: Telemetry) -> Array:
        bends, line = self.describe(atlas.bends_table), self.describe(atlas.centre_table)
        return self._per_car("lookahead", telemetry, bends.columns + len(AIM_TIMES) - 1, bends, line)

    def limits(self, telemetry: Telemetry) -> Array:
        return self._per_car("limits", telemetry, 2 * len(LIMIT_TIMES), self.describe(atlas.corridor_table))

    def clearance(self, telemetry: Telemetry, track_limit: float) -> Array:
        return self._per_car("clearance", telemetry, 1, self.describe(atlas.corridor_table), track_limit)[:, 0]


def quickest_atlas(maps: Sequence[TrackMap], with_sketches: bool = False) -> Atlas:
    return (NativeAtlas if _library() else Atlas)(maps, with_sketches)
