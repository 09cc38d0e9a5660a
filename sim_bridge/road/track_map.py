"""A track's geometry, sampled evenly along its centre line."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sim_bridge.arrays import Array

# Metres and radians. Banking is the rise per metre to the left. Then come the distances from the road's edge to
# the end of the paving and to the first wall. The guarded side is where cutting a corner voids the lap: 1 on the left,
# -1 on the right. Roughness is the amplitude of a surface's waves. The kerb, friction and roughness of each side are
# those of the first two metres beside the road. An older map ends before the last columns, which then read as 0.
MAP_COLUMNS = (
    "x",
    "y",
    "z",
    "heading",
    "width",
    "banking",
    "friction",
    "paved_left",
    "paved_right",
    "wall_left",
    "wall_right",
    "guarded_side",
    "roughness",
    "kerb_left",
    "kerb_right",
    "friction_left",
    "friction_right",
    "roughness_left",
    "roughness_right",
)
ROAD_COLUMNS = slice(MAP_COLUMNS.index("paved_left"))
VERGE_COLUMNS = slice(MAP_COLUMNS.index("paved_left"), MAP_COLUMNS.index("guarded_side"))
ROUNDING = 0.05  # by which builds of TORCS differ


@dataclass(frozen=True, eq=False)
class TrackMap:
    name: str
    length: float
    samples: Array

    def matches(self, surveyed: "TrackMap") -> bool:
        """Whether this stored map is of the same road, whatever its name. Where a verge tapers, older maps have
        wrong widths, so only the even stretches of verge are compared."""
        if len(self.samples) != len(surveyed.samples):
            return False
        verges = surveyed.samples[:, VERGE_COLUMNS]
        even = ((verges == np.roll(verges, 1, 0)) & (verges == np.roll(verges, -1, 0))).all(1)
        same_road = np.allclose(self.samples[:, ROAD_COLUMNS], surveyed.samples[:, ROAD_COLUMNS], atol=ROUNDING)
        return same_road and np.allclose(self.samples[even, VERGE_COLUMNS], verges[even], atol=ROUNDING)

    @property
    def has_columns(self) -> bool:
        """Whether the samples are rows of today's columns, or of those up to the guarded side."""
        return self.samples.shape[1:] in ((len(MAP_COLUMNS),), (MAP_COLUMNS.index("guarded_side") + 1,))

    def sketch(self) -> "TrackMap":
        """Only what a driver can map by itself: the bends and the width. A friction of 0 stands for an unknown one."""
        seen = np.isin(MAP_COLUMNS[: self.samples.shape[1]], ("x", "y", "heading", "width"))
        return TrackMap(self.name, self.length, self.samples * seen)

    def column(self, name: str) -> Array:
        index = MAP_COLUMNS.index(name)
        return self.samples[:, index].astype(float) if index < self.samples.shape[1] else np.zeros(len(self.samples))

    @cached_property
    def _closed(self) -> tuple[Array, dict[str, Array]]:
        """The distances and the columns, with the line at both ends."""
        columns = dict.fromkeys(MAP_COLUMNS, np.zeros(len(self.samples) + 1))
        columns.update(
            zip(MAP_COLUMNS, np.concatenate([self.samples, self.samples[:1]]).T.astype(float, "C"), strict=False)
        )
        return np.append(self.distances, self.length), columns | {"heading": np.unwrap(columns["heading"])}

    @property
    def distances(self) -> Array:
        return np.arange(len(self.samples)) * (self.length / len(self.samples))

    def at(self, name: str, from_start: Array) -> Array:
        """A column at any distances. The heading keeps counting from lap to lap, without jumps."""
        distances, values = self._closed[0], self._closed[1][name]
        laps, within = np.divmod(from_start, self.length)
        return np.interp(within, distances, values) + laps * (values[-1] - values[0])

    def locate(self, from_start: Array, track_pos: Array) -> tuple[Array, Array]:
        """World x and y, from SCR's distFromStart and trackPos."""
        heading, leftward = self.at("heading", from_start), track_pos * self.at("width", from_start) / 2
        x = self.at("x", from_start) - leftward * np.sin(heading)
        y = self.at("y", from_start) + leftward * np.cos(heading)
        return x, y
