"""Supplies a driver with the best map at hand, on a track that it has not been told.

At first that is a sketch of the road in sight. Crossing the line, a few seconds into the race, tells the lap's length,
and with it any known track. Failing that, the first lap is mapped, and serves from then on.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from racer.navigation.mapper import CELL, Mapper
from racer.navigation.sketches import sketch_of
from sim_bridge.road.atlas import Atlas
from sim_bridge.road.racing_line import find_line
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import Telemetry

NEARBY_BEHIND, NEARBY_CELLS = 160.0, 125  # metres, and cells in all, of the sketch of the road in sight
LAP_TOLERANCE, WIDTH_TOLERANCE = 0.25, 1.0  # metres
TURN_TOLERANCE = 0.35  # radians by which the road just driven may bend otherwise than a known track
COMPARED_CELLS = 12
CONFIRMING_TURN = np.pi  # a track that has fitted through so much turning is kept, since a later misfit is the mapper's
ROUGH_LINE_ITERATIONS = 3  # the road in sight changes before a finer line would be ready
SHORTEST_LAP = 90.0  # metres


class Navigator:
    def __init__(self, known: Sequence[TrackMap], angles: Sequence[float], example: Atlas, plans: bool) -> None:
        """`example` has the tables that the driver reads. `plans` tells whether they need the racing line."""
        self._known, self._mapper = known, Mapper(angles)
        self.atlas, self._plans = example, plans
        self.track: TrackMap | None = None  # of the whole lap; while it is None, `atlas` has only the road in sight
        self._nearby_start = 0.0
        self._lap_length = self._line_at = 0.0  # by distRaced; known from the first crossing on
        self._state: Telemetry | None = None
        self._tasks = self._all_tasks()

    def from_start(self, state: Telemetry) -> float:
        """The car's place in `atlas`."""
        return float(state.from_start if self.track else state.raced - self._nearby_start)

    def follow(self, state: Telemetry) -> None:
        """Call it on every tick."""
        before, self._state = self._state, state
        if before and not self._lap_length and before.from_start - state.from_start > SHORTEST_LAP:
            self._lap_length = float(before.from_start - state.from_start + state.raced - before.raced)
            self._line_at = float(state.raced - state.from_start)

    def work(self) -> None:
        """Does a piece of mapping that is short enough for one tick."""
        next(self._tasks, None)

    def _fits(self, track: TrackMap, state: Telemetry) -> bool:
        if not self._lap_length or abs(track.length - self._lap_length) > LAP_TOLERANCE:
            return False
        headings = track.at("heading", np.arange(0, float(state.raced) - self._line_at, CELL * COMPARED_CELLS))
        if np.abs(np.diff(headings)).sum() > CONFIRMING_TURN:
            return True
        start, curvatures = self._mapper.curvatures(float(state.raced) - CELL * COMPARED_CELLS / 2, COMPARED_CELLS)
        places = start - self._line_at + np.array([0, CELL * COMPARED_CELLS])
        turn, width = np.diff(track.at("heading", places))[0], track.at("width", places)[0]
        on_the_road = abs(state.track_pos) <= 1  # or the range finders are blind
        bends_alike = abs(turn - CELL * curvatures.sum()) < TURN_TOLERANCE or not on_the_road
        return bool(bends_alike and abs(width - self._mapper.width) < WIDTH_TOLERANCE)

    def _adopt(self, track: TrackMap) -> Iterator[None]:
        if self._plans:
            yield from find_line(track)
        atlas = Atlas([track])
        yield from atlas.build_like(self.atlas)
        self.atlas, self.track = atlas, track

    def _sketch_nearby(self, state: Telemetry) -> Iterator[None]:
        start, curvatures = self._mapper.curvatures(float(state.raced) - NEARBY_BEHIND, NEARBY_CELLS)
        sketch = sketch_of(curvatures, CELL, self._mapper.width)
        if self._plans:
            yield from find_line(sketch, ROUGH_LINE_ITERATIONS)
        atlas = Atlas([sketch])
        for number, _ in enumerate(atlas.build_like(self.atlas)):
            if number == 1:
                yield
        self.atlas, self.track, self._nearby_start = atlas, None, start

    def _all_tasks(self) -> Iterator[None]:
        """It yields at the end of each tick's work."""
        candidates = list(self._known)
        while self._state and not (self._lap_length and self._state.raced > self._lap_length - 2 * CELL):
            for _ in range(2):
                self._mapper.update(self._state)
                yield
            if self._lap_length:
                candidates = [track for track in candidates if self._fits(track, self._state)]
            if not (self._lap_length and candidates):
                yield from self._sketch_nearby(self._state)
                yield
            elif self.track is not candidates[0]:
                yield from self._adopt(candidates[0])
        if not self.track:
            track = self._mapper.whole_lap(self._line_at, self._lap_length)
            yield
            yield from self._adopt(track)
