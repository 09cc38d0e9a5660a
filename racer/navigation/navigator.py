"""Supplies a driver with the best map at hand, on a track that it has not been told.

That is a known map for as long as one fits, which is usually settled during the countdown. Otherwise it is a sketch of
the road in sight, and from the second lap on a sketch of the whole lap. The first lap is mapped in any case, since a
known map may cease to fit at any point.
"""

from collections.abc import Iterator, Sequence

from racer.navigation.mapper import CELL, Mapper
from racer.navigation.recognition import LAP_TOLERANCE, Recogniser
from racer.navigation.sketches import sketch_of
from sim_bridge.road.atlas import Atlas
from sim_bridge.road.racing_line import find_line
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import Telemetry

NEARBY_BEHIND, NEARBY_CELLS = 160.0, 125  # metres, and cells in all, of the sketch of the road in sight
UNPROVEN = 150.0  # metres before the place at which a map is dropped, where it may have been wrong already
MAPPING_LEAD = 0.6  # seconds before the green light; the earlier ticks have many known maps to weigh
ROUGH_LINE_ITERATIONS = 3  # the road in sight changes before a finer line would be ready


def _atlas_like(example: Atlas, track: TrackMap) -> Atlas:
    atlas = Atlas([track])
    for _ in atlas.build_like(example):
        pass
    return atlas


class Navigator:
    def __init__(
        self, known: Sequence[TrackMap], angles: Sequence[float], example: Atlas, plans: bool, expects_first: bool
    ) -> None:
        """`example` has the tables that the driver reads. `plans` tells whether they need the racing line."""
        self._recogniser, self._mapper = Recogniser(known, angles, expects_first), Mapper(angles)
        # They are built before any server is waiting, so that a map can be used in the tick that recognises it.
        self._atlases = {track: _atlas_like(example, track) for track in known}
        self.atlas, self._plans = example, plans
        self.track: TrackMap | None = None  # of the whole lap; while it is None, only the road in sight is known
        self.lap_sketch: TrackMap | None = None  # there before its tables, since a warm-up may end at the line
        self._recognised: TrackMap | None = None
        self._nearby_start: float | None = 0.0  # the distRaced at which `atlas` begins, unless it has the whole lap
        self._state: Telemetry | None = None
        self._tasks = self._all_tasks()

    def from_start(self, state: Telemetry) -> float:
        """The car's place in `atlas`."""
        return float(state.from_start if self._nearby_start is None else state.raced - self._nearby_start)

    def follow(self, state: Telemetry) -> None:
        """Call it on every tick, from the countdown on."""
        self._state = state.copy()  # it is kept for a few ticks
        self._recogniser.follow(self._state)
        if (best := self._recogniser.best) is not self._recognised:
            if self._recognised and not best:
                self._keep_what_fitted(self._recognised, float(state.raced))
            self.track = self._recognised = best
            self._tasks = self._all_tasks()
            if best:
                self.atlas, self._nearby_start = self._atlases[best], None

    def _keep_what_fitted(self, dropped: TrackMap, raced: float) -> None:
        """It is more exact than the mapper, which has had to work at racing speed."""
        lap_length = self._recogniser.lap_length
        if abs(dropped.length - lap_length) < LAP_TOLERANCE and raced < lap_length:
            self._mapper.take_over(dropped, self._recogniser.line_at, raced - UNPROVEN)

    def work(self) -> None:
        """Does a piece of mapping that is short enough for one tick."""
        if self._state and self._state.lap_time > -MAPPING_LEAD:
            next(self._tasks, None)

    def _all_tasks(self) -> Iterator[None]:
        """It yields at the end of each tick's work, and starts afresh whenever a known map is taken or dropped."""
        while True:
            if not self._recognised:
                yield from self._sketch_nearby()
            yield
            for _ in range(2):
                assert self._state
                if 0 < self._recogniser.lap_length < self._state.raced + 2 * CELL:
                    yield from () if self._recognised else self._sketch_lap()
                    return
                self._mapper.update(self._state)
                yield

    def _sketch_nearby(self) -> Iterator[None]:
        assert self._state
        raced, lap_length = float(self._state.raced), self._recogniser.lap_length
        laps_behind = max(raced, 0) // lap_length * lap_length if lap_length else 0  # the mapper has the first only
        start, curvatures = self._mapper.curvatures(raced - laps_behind - NEARBY_BEHIND, NEARBY_CELLS)
        sketch = sketch_of(curvatures, CELL, self._mapper.width)
        if self._plans:
            yield from find_line(sketch, ROUGH_LINE_ITERATIONS)
        atlas = Atlas([sketch])
        for number, _ in enumerate(atlas.build_like(self.atlas)):
            if number == 1:
                yield
        self.atlas, self._nearby_start = atlas, start + laps_behind

    def _sketch_lap(self) -> Iterator[None]:
        self.lap_sketch = sketch = self._mapper.whole_lap(self._recogniser.line_at, self._recogniser.lap_length)
        yield
        if self._plans:
            yield from find_line(sketch)
        atlas = Atlas([sketch])
        yield from atlas.build_like(self.atlas)
        self.atlas, self.track, self._nearby_start = atlas, sketch, None
