"""The stage that finds the map of a track which nobody has named."""

import math
from collections.abc import Sequence

import numpy as np

from racer.navigation.mapper import CELL, MAPPING_ANGLES
from racer.navigation.navigator import NEARBY_CELLS, Navigator
from racer.navigation.sketches import SKETCH_NAME, sketch_of
from sim_bridge.pilots.staged import Board, Stage
from sim_bridge.road.track_map import TrackMap
from sim_bridge.task.driving.cockpit import Cockpit

# Without a map, the car must be able to slow for a hairpin at the end of its sight.
HAIRPIN_SPEED = 13.0  # m/s
BRAKING = 7.5  # m/s²
BLIND_SIGHT = 25.0  # metres, while it is off the road


def straight_road() -> TrackMap:
    """The map that a driver has before it has seen anything."""
    return sketch_of(np.zeros(NEARBY_CELLS), CELL, 12)


class LocateStage(Stage):
    """For one car, since the tracks of a batch are always known."""

    def __init__(self, known: Sequence[TrackMap], cockpit: Cockpit) -> None:
        """`known` are the tracks that it may recognise. The cockpit is the policy's, and has built its tables."""
        assert cockpit.atlas
        self.angles = cockpit.interface.angles if "ranges" in cockpit.needs else MAPPING_ANGLES
        self.navigator = Navigator(known, self.angles, cockpit.atlas, "racing_line" in cockpit.needs)
        self._sight, self._skipped_work = BLIND_SIGHT, False

    def step(self, board: Board) -> None:
        state = board.state_of(0)
        self.navigator.follow(state)
        self._sight += 0.3 * (max(float(state.ranges.max()), BLIND_SIGHT) - self._sight)
        board.atlas, board.from_start[0] = self.navigator.atlas, self.navigator.from_start(state)
        if not self.navigator.track:
            board.speed_limits[0] = math.sqrt(HAIRPIN_SPEED**2 + 2 * BRAKING * (self._sight - BLIND_SIGHT))

    def after_step(self, board: Board) -> None:
        # Deciding and mapping take turns, so that each reply is in time.
        self._skipped_work = board.decided and not self._skipped_work
        if not self._skipped_work:
            self.navigator.work()

    @property
    def recognised_track(self) -> str:
        track = self.navigator.track
        return track.name if track and track.name != SKETCH_NAME else ""

    @property
    def own_map(self) -> TrackMap | None:
        return None if self.recognised_track else self.navigator.track

    def status(self, board: Board) -> str:
        return self.recognised_track or ("own map" if self.own_map else "mapping")
