"""A pilot that is a list of stages, and drives many cars at once. Each car is in a race of its own."""

from collections.abc import Sequence

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.pilots.pilot import Mishap, Pilot, TrackFinder
from sim_bridge.road.atlas import Atlas
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.camera import CarCamera
from sim_bridge.scr.telemetry import COUNTDOWN_CONTROLS, Telemetry


class Board:
    """What the stages tell each other, from one to the next and from tick to tick. Arrays have a row per car."""

    def __init__(self, cars: int) -> None:
        self.telemetry = Telemetry.blank(cars)
        self.cars: list[int] = []  # those that have a tick
        self.free = np.zeros(cars, bool)  # those of them that still need their controls
        self.controls = np.tile(COUNTDOWN_CONTROLS, (cars, 1))
        self.afresh = np.ones(cars, bool)  # the policy has not driven them since the start or a recovery
        self.recovering = np.zeros(cars, bool)
        self.mishaps: list[list[Mishap]] = [[] for _ in range(cars)]
        self.speed_limits = np.full(cars, np.inf)  # m/s
        self.decided = False  # whether the policy was asked on this tick
        self.track: TrackMap | None = None  # the map of the whole lap, once it is known
        # From a stage that finds the map by itself: that map, and each car's place on it.
        self.atlas: Atlas | None = None
        self.from_start = np.zeros(cars)

    def state_of(self, car: int) -> Telemetry:
        return Telemetry(self.telemetry.data[car])

    def take_over(self, car: int, controls: Array) -> None:
        """The later stages leave this car alone for this tick."""
        self.controls[car], self.free[car] = controls, False


class Stage(TrackFinder):
    """A subclass need only write `step`. The other members are those of Pilot."""

    angles: tuple[float, ...] = ()  # of the range finders, if it reads them
    camera: CarCamera | None = None

    def start(self, cars: Array) -> None:
        """These cars begin another race."""

    def step(self, board: Board) -> None:
        raise NotImplementedError

    def after_step(self, board: Board) -> None:
        """Once all stages have had their turn."""

    def status(self, board: Board) -> str:
        return ""


class StagedPilot(Pilot):
    """It is a BatchPilot too. It revs through the countdown."""

    def __init__(self, stages: Sequence[Stage], cars: int = 1) -> None:
        self.stages, self.board = stages, Board(cars)
        self.angles = next((stage.angles for stage in stages if stage.angles), self.angles)
        self.camera = next((stage.camera for stage in stages if stage.camera), None)
        self._all_cars = np.ones(cars, bool)

    def start(self, cars: Array) -> None:
        self.board.afresh |= cars
        for stage in self.stages:
            stage.start(cars)
        for car in np.flatnonzero(cars).tolist():
            self.board.recovering[car], self.board.mishaps[car] = False, []

    def drive(self, telemetry: Telemetry, cars: Array) -> Array:
        board = self.board
        board.telemetry, board.cars = telemetry, cars.nonzero()[0].tolist()
        board.free, board.decided = cars & ~telemetry.counting_down, False
        board.controls[:], board.speed_limits[:] = COUNTDOWN_CONTROLS, np.inf
        for stage in self.stages:
            stage.step(board)
        for stage in self.stages:
            stage.after_step(board)
        return board.controls

    def close(self) -> None:
        """It holds nothing."""

    def __call__(self, state: Telemetry) -> Array:
        return self.drive(Telemetry(state.data[None], state.extra), self._all_cars)[0].copy()

    @property
    def mishaps(self) -> Sequence[Mishap]:
        return self.board.mishaps[0]

    @property
    def recognised_track(self) -> str:
        return next((stage.recognised_track for stage in self.stages if stage.recognised_track), "")

    @property
    def own_map(self) -> TrackMap | None:
        return next((stage.own_map for stage in self.stages if stage.own_map), None)

    def status(self) -> str:
        return "  ".join(filter(None, (stage.status(self.board) for stage in reversed(self.stages))))

    def check_server(self, state: Telemetry) -> None:
        for stage in self.stages:
            stage.check_server(state)
