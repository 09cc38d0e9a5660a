"""The observation term `surface`: what the wheels will meet in the next two seconds, on the road and beside it."""

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.road.atlas import AIM_TIMES
from sim_bridge.road.corridor import side_limits
from sim_bridge.road.speed_limits import climb_and_dip
from sim_bridge.road.track_map import TrackMap
from sim_bridge.task.terms.cars import Cars
from sim_bridge.task.terms.columns import negated, sides_swapped, unchanged
from sim_bridge.task.terms.declared import term

VERGE_REACH = 3  # samples each way over which a verge is averaged, so that no short kerb falls between two looks
# The table's columns in order, each with the indices into AIM_TIMES at which it is observed.
SURFACE_LOOKS = {"load": (0, 1, 2, 3, 4, 5), "slope": (0, 3), "roughness": (1,), "banking": (0, 1, 3, 4)}
SURFACE_LOOKS |= {f"{kind}_{side}": (1, 3) for kind in ("kerb", "friction", "roughness") for side in ("left", "right")}
SURFACE_LOOKS |= {"wall_left": (4, 5), "wall_right": (4, 5)}
LOOKED_COLUMNS, LOOKED_TIMES = np.array(
    [(own, time) for own, times in enumerate(SURFACE_LOOKS.values()) for time in times]
).T
LOADS = slice(len(SURFACE_LOOKS["load"]))


def _look_names(*columns: str) -> list[str]:
    return [f"{column}_in_{AIM_TIMES[time]}s" for column in columns for time in SURFACE_LOOKS[column]]


def _verge_column(track: TrackMap, name: str) -> Array:
    values = track.column(name)
    around = values.take(np.arange(-VERGE_REACH, len(values) + VERGE_REACH), mode="wrap")
    return np.convolve(around, np.full(2 * VERGE_REACH + 1, 1 / (2 * VERGE_REACH + 1)), "valid")


def surface_table(track: TrackMap) -> Array:
    climb, dip = climb_and_dip(track, track.distances)
    columns = [dip, 8 * climb, 30 * track.column("roughness"), 6 * track.column("banking")]
    columns += [2 * np.tanh(10 * _verge_column(track, name)) for name in ("kerb_left", "kerb_right")]
    columns += [2 * _verge_column(track, name) - 1.5 for name in ("friction_left", "friction_right")]
    columns += [2 * np.tanh(20 * _verge_column(track, name)) for name in ("roughness_left", "roughness_right")]
    beside_the_road = side_limits(track)[:, :2] - track.column("width")[:, None] / 2
    return np.column_stack([*columns, np.exp(beside_the_road / -2)])


@term(
    needs=["racing_line"],
    columns=unchanged(*_look_names("load", "slope", "roughness"))
    | negated(*_look_names("banking"))
    | sides_swapped(*_look_names(*list(SURFACE_LOOKS)[4:])),
)
def observe_surface(cars: Cars) -> Array:
    """The load is what a dip adds to the car's weight at its present speed, or a crest takes away."""
    seen = cars.atlas.ahead(surface_table, cars.telemetry)[LOOKED_TIMES, :, LOOKED_COLUMNS]
    seen[LOADS] = np.arcsinh(seen[LOADS] * (cars.telemetry.speed_x / 3.6) ** 2 / 3)
    return seen.T
