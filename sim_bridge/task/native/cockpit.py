"""The Cockpit with the first of its observation terms in one call of C."""

from ctypes import POINTER, Structure, c_char_p, c_double, c_int64, c_void_p
from itertools import takewhile

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.compiled import first_number
from sim_bridge.road.atlas import Atlas, bends_table, centre_table, corridor_table, terrain_table
from sim_bridge.road.native_atlas import Layout, NativeAtlas, Table
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.car_spec import CarSpec
from sim_bridge.task.driving.cockpit import Cockpit
from sim_bridge.task.driving.interface import Interface
from sim_bridge.task.native.library import LIBRARY

TERMS = ("motion", "lookahead", "terrain", "limits")  # those that observations.c has
READERS = {bends_table: "lookahead", centre_table: "lookahead", terrain_table: "terrain", corridor_table: "limits"}


class _Observer(Structure):
    _fields_ = (
        ("layout", Layout),
        *((table.__name__, Table) for table in READERS),
        ("front_radius", c_double),
        ("rear_radius", c_double),
        ("terms", c_char_p),
        ("columns", c_int64),
        ("latest", c_void_p),
    )


class NativeCockpit(Cockpit):
    def __init__(self, interface: Interface, car: CarSpec, atlas: NativeAtlas, cars: int) -> None:
        super().__init__(interface, car, atlas, cars)
        assert LIBRARY
        in_c = list(takewhile(lambda part: part.name in TERMS, self._numbers))
        self._native_atlas, self._in_numpy = atlas, self._numbers[len(in_c) :]
        columns = sum(len(part.declared.columns) for part in in_c)
        self._latest = np.zeros((cars, columns), np.float32)  # a car that has not moved keeps its row
        tables = (
            atlas.describe(table) if name in interface.observation else Table() for table, name in READERS.items()
        )
        terms = bytes([*(TERMS.index(part.name) for part in in_c), len(TERMS)])
        self._observer = _Observer(atlas.layout, *tables, *car.wheel_radii, terms, columns, self._latest.ctypes.data)
        self._observe = LIBRARY.observe
        self._observe.argtypes = [POINTER(_Observer), c_char_p, *[POINTER(c_double)] * 3]

    def _state(self, telemetry: Telemetry, moved: Array) -> Array:
        given = self._native_atlas.states(telemetry), self.wished, self._angle_rate
        self._observe(self._observer, moved.tobytes(), *map(first_number, given))
        if not self._in_numpy:
            return self._latest.copy()
        return np.concatenate([self._latest, self._side_by_side(self._in_numpy, telemetry, moved)], 1)


def quickest_cockpit(interface: Interface, car: CarSpec, atlas: Atlas | None, cars: int) -> Cockpit:
    if LIBRARY and isinstance(atlas, NativeAtlas) and interface.observation[0] in TERMS:
        return NativeCockpit(interface, car, atlas, cars)
    return Cockpit(interface, car, atlas, cars)
