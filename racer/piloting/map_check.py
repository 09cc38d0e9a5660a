"""The stage that keeps a driver for one track from driving by its map where the server runs another."""

from collections.abc import Sequence

from racer.navigation.recognition import Recogniser
from sim_bridge.pilots.scripted import scripted_controls
from sim_bridge.pilots.staged import Board, Stage
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.driving.server_check import warn


class MapCheckStage(Stage):
    """For one car. Its policy has learned one track by heart and would crash by any sketch, so rules take over."""

    def __init__(self, track: TrackMap, twins: Sequence[TrackMap], angles: Sequence[float]) -> None:
        """`twins` are other tracks of this length, which only their surface may tell from it."""
        self._track, self._recogniser = track, Recogniser([track, *twins], angles, expects_first=True)
        self._fits, self._has_warned = True, False

    def step(self, board: Board) -> None:
        state = board.state_of(0)
        if self._fits:
            self._recogniser.follow(state.copy())
            self._fits = self._recogniser.best is self._track
        if not self._fits and board.free[0]:
            board.take_over(0, scripted_controls(state))

    def check_server(self, state: Telemetry) -> None:
        if not (self._fits or self._has_warned):
            self._has_warned = True
            warn(
                "The server runs another track than %s, whose map this driver needs, so it drives on slowly by its "
                "range finders. Load %s there, or use a driver for any track, such as champion.",
                self._track.name,
                self._track.name,
            )

    def status(self, board: Board) -> str:
        return "" if self._fits else f"not {self._track.name}"
