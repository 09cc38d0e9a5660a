"""A pilot drives one car through one race: SCR telemetry in and SCR controls out, once a tick."""

from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from sim_bridge.arrays import Array
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.driving.interface import NARROW_ANGLES


class Pilot(Protocol):
    """A subclass need only write `__call__`."""

    angles: tuple[float, ...] = NARROW_ANGLES  # of the range finders
    wants_picture: bool = False  # in state.extra["img"]

    def __call__(self, state: Telemetry) -> Array:
        """The controls, as `make_controls` gives them."""
        raise NotImplementedError

    def started(self) -> AbstractContextManager[None]:
        """Surrounds its race. Its `angles` may be known only within."""
        return nullcontext()

    @property
    def recoveries(self) -> int:
        return 0

    @property
    def recognised_track(self) -> str:
        """Its name, from a pilot that was not told it and has found it out."""
        return ""

    @property
    def own_map(self) -> TrackMap | None:
        """Of the whole lap, from a pilot that has mapped the track itself."""
        return None

    def status(self) -> str:
        """A line for the live view, which asks from another thread."""
        return ""

    def check_server(self, state: Telemetry) -> None:
        """Sees each state of another's server once the reply has gone, and may warn that the two do not fit."""
        return
