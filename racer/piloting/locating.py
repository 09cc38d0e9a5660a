"""The stage that finds the map of a server's track, which no server tells."""

from collections.abc import Sequence

import numpy as np

from racer.navigation.mapper import CELL, MAPPING_ANGLES
from racer.navigation.navigator import NEARBY_CELLS, Navigator
from racer.navigation.sight import Sight
from racer.navigation.sketches import SKETCH_NAME, sketch_of
from sim_bridge.pilots.staged import Board, Stage
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import FOCUS, Telemetry
from sim_bridge.task.driving.cockpit import Cockpit
from sim_bridge.task.driving.server_check import warn


def straight_road() -> TrackMap:
    """The map that a driver has before it has seen anything."""
    return sketch_of(np.zeros(NEARBY_CELLS), CELL, 12)


def angles_for(cockpit: Cockpit) -> tuple[float, ...]:
    """Of the range finders. A policy that reads them must have those that it has learned with."""
    return cockpit.interface.angles if "ranges" in cockpit.needs else MAPPING_ANGLES


class LocateStage(Stage):
    """For one car, since the tracks of a batch are always known."""

    def __init__(self, named: TrackMap | None, known: Sequence[TrackMap], cockpit: Cockpit) -> None:
        """`named` is the user's word for the track, and `known` are the others that it may recognise. The cockpit is
        the policy's, and has built its tables."""
        assert cockpit.atlas
        self.angles, self._named = angles_for(cockpit), named
        maps, plans = [named, *known] if named else known, "racing_line" in cockpit.needs
        self.navigator = Navigator(maps, self.angles, cockpit.atlas, plans, expects_first=bool(named))
        self._sight, self._skipped_work = Sight(), False

    def step(self, board: Board) -> None:
        state = board.state_of(0)
        self.navigator.follow(state)
        self._sight.follow(state)
        board.atlas, board.from_start[0] = self.navigator.atlas, self.navigator.from_start(state)
        board.track = self.navigator.track
        if state.counting_down:  # the reading comes with the green light, in time for the first decision
            board.controls[0, FOCUS] = 0
        if not self.navigator.track:
            board.speed_limits[0] = self._sight.speed_limit

    def check_server(self, state: Telemetry) -> None:
        if self._named and self.navigator.track is not self._named:
            warn("The server runs another track than %s, so the driver finds its map by itself.", self._named.name)
            self._named = None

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
        return None if self.recognised_track else self.navigator.track or self.navigator.lap_sketch

    def status(self, board: Board) -> str:
        return self.recognised_track or ("own map" if self.own_map else "mapping")
