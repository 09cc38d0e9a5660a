"""Observations of the road ahead, looked up in a map by distFromStart."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.errors import unknown
from sim_bridge.road.corridor import HALF_LENGTH, side_limits
from sim_bridge.road.track_map import MAP_COLUMNS, TrackMap
from sim_bridge.scr.telemetry import Telemetry

STRETCHES = (0, 5, 12, 21, 32, 46, 63, 84, 110, 140, 175, 220, 280)  # metres ahead
AIM_TIMES = (0.0, 0.3, 0.6, 1.0, 1.5, 2.2, 3.0)  # seconds ahead; the first is where the car is
LIMIT_TIMES = (0.0, 0.4, 1.0)
# Where the terrain is told, in metres ahead.
SLOPE_STRETCHES, BANKING_PLACES = (-4, 4, 20, 50, 110), (0, 40)
VERGE_PLACES = (("paved", 5), ("paved", 30), ("wall", 15))
# The places at all these times are found together, which is quicker. The three after it choose among them.
TIMES_AHEAD = np.array([*AIM_TIMES, *LIMIT_TIMES])[:, None]
AT_PRESENT, AT_AIM_TIMES, AT_LIMIT_TIMES = 0, slice(len(AIM_TIMES)), slice(len(AIM_TIMES), None)
SLOWEST_AIM = 15  # m/s; a slower car looks as far ahead as at this speed
PICTURE_SIZE = 32
DRAWN_WIDTH = 1.3  # the |trackPos| at which the picture's road has faded to black
# What `road` can tell. The heading is left out because it jumps by a whole turn at the line.
ROAD_FEATURES = ("curvature", *(name for name in MAP_COLUMNS if name not in ("heading", "guarded_side")))
Feature = Callable[[TrackMap], Array]  # gives a row per sample of the map


def wrapped(angles: Array) -> Array:
    """From -π to π."""
    return (angles + np.pi) % (2 * np.pi) - np.pi


def bends_table(track: TrackMap) -> Array:
    """Mean curvature of each stretch, compressed so that hairpins do not drown out fast bends."""
    heading = {ahead: track.at("heading", track.distances + ahead) for ahead in STRETCHES}
    return np.stack(
        [np.arcsinh(150 * (heading[far] - heading[near]) / (far - near)) / 2 for near, far in pairwise(STRETCHES)], 1
    )


def terrain_table(track: TrackMap) -> Array:
    def ahead(name: str, metres: float) -> Array:
        return track.at(name, track.distances + metres)

    slopes = [8 * (ahead("z", far) - ahead("z", near)) / (far - near) for near, far in pairwise(SLOPE_STRETCHES)]
    banking = [6 * ahead("banking", metres) for metres in BANKING_PLACES]
    sides = [(kind + side, metres) for side in ("_left", "_right") for kind, metres in VERGE_PLACES]
    return np.stack([*slopes, *banking, *(np.tanh(ahead(name, metres) / 3) for name, metres in sides)], 1)


def centre_table(track: TrackMap) -> Array:
    return np.stack([track.at(name, track.distances) for name in ("x", "y", "heading", "width")], 1)


def corridor_table(track: TrackMap) -> Array:
    """Metres from the centre line to the left and right wall, the left and right corner, and the road's edge."""
    return np.column_stack([side_limits(track), track.column("width") / 2])


def _curvature(track: TrackMap) -> Array:
    turn = track.at("heading", track.distances + 2) - track.at("heading", track.distances - 2)
    return turn[:, None] / 4


@cache
def _road_feature(name: str) -> Feature:
    if name not in ROAD_FEATURES:
        raise unknown("feature of the road", name, ROAD_FEATURES)
    return _curvature if name == "curvature" else lambda track: track.column(name)[:, None]


class Atlas:
    """Tables for the tracks of many cars, so that one look-up serves them all."""

    def __init__(self, maps: Sequence[TrackMap], with_sketches: bool = False) -> None:
        self._tracks = list(dict.fromkeys(maps))
        sizes = np.array([len(track.samples) for track in self._tracks])
        self._which = np.array([self._tracks.index(track) for track in maps])
        self._rows = sizes[self._which]
        self._first_row = (np.cumsum(sizes + 1) - sizes - 1)[self._which]
        self._first_true_row, self._true_rows = self._first_row.copy(), (sizes + 1).sum()
        self._sketches = [track.sketch() for track in self._tracks] if with_sketches else []
        self._rows_per_metre = self._rows / np.array([track.length for track in maps])
        self._tables: dict[Feature, tuple[Array, Array]] = {}  # the values, and their change to the next row
        self._rasters: list[tuple[Array, Array, float]] = []
        self._latest_motion = b""  # several terms ask where the cars are, so the answer is kept
        self._latest_rows = (np.zeros(0), np.zeros(0))

    def use_sketches(self, cars: Array) -> None:
        """These cars look things up in the sketch of their track, and the others in its true map."""
        self._first_row[:], self._latest_motion = self._first_true_row + cars * self._true_rows, b""

    def _table(self, feature: Feature) -> tuple[Array, Array]:
        if feature not in self._tables:
            laps = [np.concatenate([table, table[:1]]) for table in map(feature, self._tracks + self._sketches)]
            if feature is centre_table:
                for lap in laps:
                    lap[:, 2] = np.unwrap(lap[:, 2])
            values = np.ascontiguousarray(np.concatenate(laps))
            self._tables[feature] = values, np.diff(values, axis=0)
        return self._tables[feature]

    def build_like(self, other: "Atlas") -> Iterator[None]:
        """Builds the tables that the other has, one per iteration, so that the work can be spread over ticks."""
        for feature in list(other._tables):
            self._table(feature)
            yield

    def _rows_at(self, from_start: Array) -> tuple[Array, Array]:
        """For any number of places per car, with the cars last: the row before each, and its share of the way on."""
        exact = from_start * self._rows_per_metre
        whole = np.floor(exact)
        return whole.astype(int) % self._rows + self._first_row, (exact - whole)[..., None]

    def _interpolate(self, feature: Feature, rows: Array, shares: Array) -> Array:
        values, changes = self._table(feature)
        return values.take(rows, 0) + changes.take(rows, 0) * shares

    def _look_up(self, feature: Feature, telemetry: Telemetry, when: int | slice = AT_PRESENT) -> Array:
        """Where the cars are, or will be if they keep their speed: cars x features, or times x cars x features."""
        from_start, km_h = telemetry.from_start, telemetry.speed_x
        if (motion := from_start.tobytes() + km_h.tobytes()) != self._latest_motion:
            speed = np.maximum(km_h / 3.6, SLOWEST_AIM)
            self._latest_motion, self._latest_rows = motion, self._rows_at(from_start + speed * TIMES_AHEAD)
        rows, shares = self._latest_rows
        return self._interpolate(feature, rows[when], shares[when])

    def here(self, feature: Feature, telemetry: Telemetry) -> Array:
        """Cars x features."""
        return self._look_up(feature, telemetry)

    def ahead(self, feature: Feature, telemetry: Telemetry) -> Array:
        """AIM_TIMES x cars x features."""
        return self._look_up(feature, telemetry, AT_AIM_TIMES)

    def at_places(self, feature: Feature, from_start: Array) -> Array:
        """At any number of places per car, given with the cars last. The features follow as one more axis."""
        return self._interpolate(feature, *self._rows_at(from_start))

    def road(self, name: str, from_start: Array) -> Array:
        """One of ROAD_FEATURES, at one place per car, or at places x cars."""
        return self.at_places(_road_feature(name), from_start)[..., 0]

    def centre(self, from_start: Array) -> Array:
        """The centre line's x, y, heading and width, at any number of places per car: 4 x places x cars."""
        return self.at_places(centre_table, from_start).transpose(2, 0, 1)

    def centre_here(self, telemetry: Telemetry) -> Array:
        """The same where each car is: cars x 4."""
        return self.here(centre_table, telemetry)

    def locate(self, from_start: Array, leftward: Array) -> tuple[Array, Array, Array]:
        """The x, y and road's heading of points so many metres left of the centre line, as places x cars."""
        x, y, heading, _ = self.centre(from_start)
        return x - leftward * np.sin(heading), y + leftward * np.cos(heading), heading

    def pose(self, telemetry: Telemetry) -> tuple[Array, Array, Array]:
        """Each car's x, y and yaw."""
        return self._pose(self.centre_here(telemetry), telemetry)

    def leftward(self, telemetry: Telemetry) -> Array:
        """Each car's metres from the centre line."""
        return telemetry.track_pos * self.centre_here(telemetry)[:, 3] / 2

    def _pose(self, centre: Array, telemetry: Telemetry) -> tuple[Array, Array, Array]:
        x, y, heading, width = centre.T
        leftward = telemetry.track_pos * width / 2
        return x - leftward * np.sin(heading), y + leftward * np.cos(heading), heading - telemetry.angle

    def lookahead(self, telemetry: Telemetry) -> Array:
        """The bends ahead, and the bearings of the centre line where the car will soon be."""
        line = self._look_up(centre_table, telemetry, AT_AIM_TIMES)
        x, y, yaw = self._pose(line[0], telemetry)
        east, north = line[1:, :, 0] - x, line[1:, :, 1] - y
        bearings = wrapped(np.arctan2(north, east) - yaw)
        return np.concatenate([self._look_up(bends_table, telemetry), 2.5 * bearings.T], 1)

    def terrain(self, telemetry: Telemetry) -> Array:
        return self.here(terrain_table, telemetry)

    def limits(self, telemetry: Telemetry) -> Array:
        """The room to the left and the right before the lap is void, here and just ahead."""
        corridor = self._look_up(corridor_table, telemetry, AT_LIMIT_TIMES)
        left_wall, right_wall, left_corner, right_corner, half_road = corridor.transpose(2, 0, 1)
        leftward = telemetry.track_pos * half_road[0]
        left = np.minimum(left_wall, left_corner) - leftward
        right = np.minimum(right_wall, right_corner) + leftward
        room = np.array([left, right]).T.reshape(len(leftward), -1)
        return 2 * np.exp(np.maximum(room, -1) / -2.5) - 0.5

    def clearance(self, telemetry: Telemetry, track_limit: float) -> Array:
        """Metres sideways to the nearest of a wall, a cut corner and this |trackPos|."""
        left_wall, right_wall, left_corner, right_corner, half_road = self._look_up(corridor_table, telemetry).T
        leftward = telemetry.track_pos * half_road
        overhang = HALF_LENGTH * np.abs(np.sin(telemetry.angle))  # of the nose or the tail
        left = np.minimum(left_wall - overhang, left_corner) - leftward
        right = np.minimum(right_wall - overhang, right_corner) + leftward
        return np.minimum(np.minimum(left, right), (track_limit - np.abs(telemetry.track_pos)) * half_road)

    def topdown(self, telemetry: Telemetry) -> Array:
        """The road from above, nose up: 4 m a row from 8 m behind the car, and 2 m a column."""
        self._rasters = self._rasters or [_raster(track) for track in self._tracks]
        x, y, yaw = (value[:, None, None].astype(np.float32) for value in self.pose(telemetry))
        steps = np.arange(PICTURE_SIZE, dtype=np.float32)
        ahead = 4 * (PICTURE_SIZE - 3 - steps)[:, None]
        left = 2 * ((PICTURE_SIZE - 1) / 2 - steps)
        east = x + ahead * np.cos(yaw) - left * np.sin(yaw)
        north = y + ahead * np.sin(yaw) + left * np.cos(yaw)
        pictures = np.empty(east.shape, np.uint8)
        for index, (raster, corner, cell) in enumerate(self._rasters):
            cars = self._which == index
            column = ((east[cars] - float(corner[0])) / cell).astype(np.int32)
            row = ((north[cars] - float(corner[1])) / cell).astype(np.int32)
            pictures[cars] = raster[np.clip(column, 0, raster.shape[0] - 1), np.clip(row, 0, raster.shape[1] - 1)]
        return pictures[..., None]


def _raster(track: TrackMap) -> tuple[Array, Array, float]:
    """The whole track, brightest at its centre line, so that coarse pixels still tell fine positions."""
    points = np.stack([track.column("x"), track.column("y")], 1)
    corner, extent = points.min(0) - 40, np.ptp(points, axis=0) + 80
    cell = max(0.4, float(extent.max()) / 4000)
    raster = np.zeros((extent / cell).astype(int) + 1, np.uint8)
    along = np.arange(0, track.length, cell / 3)
    for track_pos in np.linspace(DRAWN_WIDTH, 0, int(2 * track.column("width").max() / cell)):
        brightness = int(255 * (1 - (track_pos / DRAWN_WIDTH) ** 2))
        for side in (track_pos, -track_pos):
            x, y = track.locate(along, np.array(side))
            columns = ((x - corner[0]) / cell).astype(int)
            rows = ((y - corner[1]) / cell).astype(int)
            raster[columns, rows] = brightness
    return raster, corner, cell
