"""A pilot drives one car through one race: SCR telemetry in and SCR controls out, once a tick."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple, Protocol

from sim_bridge.arrays import Array
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.camera import CarCamera
from sim_bridge.scr.telemetry import Telemetry, make_controls
from sim_bridge.task.driving.interface import NARROW_ANGLES


class Mishap(NamedTuple):
    """Where a recovery began, and why."""

    state: Telemetry
    cause: str


class TrackFinder(Protocol):
    """What a pilot, or a stage of one, has found out about the track. By default, nothing."""

    @property
    def recognised_track(self) -> str:
        """Its name, from a pilot that was not told it and has found it out."""
        return ""

    @property
    def own_map(self) -> TrackMap | None:
        """Of the whole lap, from a pilot that has mapped the track itself."""
        return None

    def check_server(self, state: Telemetry) -> None:
        """Sees each state of another's server once the reply has gone, and may warn that the two do not fit."""
        return


class Pilot(TrackFinder, Protocol):
    """A subclass need only write `__call__`."""

    angles: tuple[float, ...] = NARROW_ANGLES  # of the range finders
    camera: CarCamera | None = None  # with one, it gets state.extra["picture"]

    def __call__(self, state: Telemetry) -> Array:
        """The controls, as `make_controls` gives them."""
        raise NotImplementedError

    def started(self) -> AbstractContextManager[None]:
        """Surrounds its race. Its `angles` may be known only within."""
        return nullcontext()

    @property
    def mishaps(self) -> Sequence[Mishap]:
        return ()

    def status(self) -> str:
        """A line for the live view, which asks from another thread."""
        return ""


class BatchPilot(Protocol):
    """Drives one seat's car in each race of a batch. `cars` is a mask, and the other rows may hold anything."""

    angles: tuple[float, ...]

    def start(self, cars: Array) -> None:
        """These cars begin another race."""

    def drive(self, telemetry: Telemetry, cars: Array) -> Array:
        """A row of controls per car. The next call may overwrite them."""

    def close(self) -> None: ...


class RobotPilot(Pilot):
    """It repeats the controls that come with the state. For a robot, which drives inside TORCS, they serve only
    observers. A person's come from TORCS's module for the keys, and take effect by being sent back."""

    def __call__(self, state: Telemetry) -> Array:
        return make_controls(*state.extra.pop("robotControls"))
