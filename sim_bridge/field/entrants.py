"""Whoever takes part in a race: a robot, a user's function, file or program, or the agent of an environment."""

import copy
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, Self

from sim_bridge.errors import RacerError
from sim_bridge.pilots.car_by_car import CarByCar
from sim_bridge.pilots.client import ClientPilot, client_name, client_words, has_fixed_port
from sim_bridge.pilots.own import OwnPilot, pilot_from_file
from sim_bridge.pilots.pilot import BatchPilot, Pilot, RobotPilot
from sim_bridge.pilots.scripted import ScriptedPilot
from sim_bridge.scr.camera import CarCamera
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.torcs.catalog import Track
from sim_bridge.torcs.install import STOCK
from sim_bridge.torcs.race import ScrCar

ONLY_IN_A_WINDOW = (
    "A person drives only in the window of `racer watch human`, with the others as --opponents, and without --video "
    "or --connect. Add --record FILE, and then film, report or imitate that file."
)


class Entrant:
    """The defaults are those of one that was trained nowhere."""

    is_robot = False
    is_blind = False  # known not to see other cars
    finds_its_way = False  # it needs no track's name
    is_portable = True  # its races may run side by side, in other processes
    tracks: tuple[str, ...] = ()
    torcs: tuple[str, ...] = (STOCK,)  # those that it was trained for
    own_car: ScrCar | None = None  # with its set-up and fuel
    camera: CarCamera | None = None  # that its pilot needs
    file: Path | None = None  # from which it was read

    def __init__(self, name: str, source: Hashable = None) -> None:
        self.name, self.is_named_by_user = name, False
        self.source = name if source is None else source  # entrants with the same source drive alike

    def called(self, name: str, by_user: bool = False) -> Self:
        other = copy.copy(self)
        other.name, other.is_named_by_user = name, by_user
        return other

    def made_for(self, torcs: str) -> Self:
        other = copy.copy(self)
        other.torcs = (torcs,)
        return other

    def pilot(self, track: Track, car: ScrCar) -> Pilot:
        """One for each race in the local engine."""
        return self.remote_pilot(track.reference, car.car)

    def remote_pilot(self, track: str, car: str) -> Pilot:
        """For a server of someone else. The names are the user's word, and the track's may be empty."""
        raise NotImplementedError

    def batch_pilot(self, track: Track, car: ScrCar, races: int) -> BatchPilot:
        """For its car in each race of a batch."""
        return CarByCar(lambda: self.pilot(track, car), races)


class OutsideEntrant(Entrant):
    """A seat that is driven from outside: by an environment's agent, or by a client of `racer serve`."""

    def __init__(self, name: str, own_car: ScrCar | None = None) -> None:
        super().__init__(name)
        self.own_car = own_car


class RobotEntrant(Entrant):
    is_robot = True

    def __init__(self, robot: str) -> None:
        """For MODULE or MODULE:SLOT."""
        super().__init__(f"robot:{robot}")
        self.robot = robot

    def remote_pilot(self, track: str, car: str) -> Pilot:
        return RobotPilot()


class PersonEntrant(Entrant):
    is_portable = False
    has_a_window = False  # only a race that is watched live gives it one

    def remote_pilot(self, track: str, car: str) -> Pilot:
        if not self.has_a_window:
            raise RacerError(ONLY_IN_A_WINDOW)
        return RobotPilot()

    def batch_pilot(self, track: Track, car: ScrCar, races: int) -> BatchPilot:
        raise RacerError(ONLY_IN_A_WINDOW)


class ScriptedEntrant(Entrant):
    is_blind = True

    def remote_pilot(self, track: str, car: str) -> Pilot:
        return ScriptedPilot()

    def batch_pilot(self, track: Track, car: ScrCar, races: int) -> BatchPilot:
        return ScriptedPilot(races)


class FunctionEntrant(Entrant):
    is_portable = False  # the one object drives all the races of a call

    def __init__(self, drive: Callable[[Telemetry], Any]) -> None:
        super().__init__(getattr(drive, "__name__", type(drive).__name__), source=id(drive))
        self._drive = drive

    def remote_pilot(self, track: str, car: str) -> Pilot:
        return OwnPilot(self._drive, self.name)

    def _pilot_of_a_copy(self) -> Pilot:
        try:
            return OwnPilot(copy.deepcopy(self._drive), self.name)
        except (TypeError, copy.Error) as error:
            raise RacerError(
                f"The opponent {self.name} drives a car in many races, so each needs a copy of it, and it cannot be "
                f"copied ({error}). Put it in a file, and name that FILE.py."
            ) from None

    def batch_pilot(self, track: Track, car: ScrCar, races: int) -> BatchPilot:
        return CarByCar(self._pilot_of_a_copy, races)


class FileEntrant(Entrant):
    file: Path

    def __init__(self, file: Path) -> None:
        if not file.is_file():
            raise RacerError(f"There is no file {file}.")
        super().__init__(file.stem, source=file.resolve())
        self.file = file

    def remote_pilot(self, track: str, car: str) -> Pilot:
        return pilot_from_file(self.file, self.name)


class ClientEntrant(Entrant):
    def __init__(self, command: str) -> None:
        self.words = client_words(command)
        super().__init__(client_name(self.words), source=tuple(self.words))
        self.is_portable = not has_fixed_port(self.words)
        self.file = next((Path(word) for word in self.words if Path(word).stem == self.name), None)

    def remote_pilot(self, track: str, car: str) -> Pilot:
        return ClientPilot(self.words, self.name)

    def batch_pilot(self, track: Track, car: ScrCar, races: int) -> BatchPilot:
        raise RacerError(
            f"The client {self.name} cannot be an opponent here: a program drives one race from the grid, and an "
            "environment starts many at once, over and over. Give its drive function as FILE.py, or clone it with "
            "`racer imitate`."
        )
