"""A local TORCS race with SCR servers, and the race engine's results."""

import errno
import os
import socket
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError, require
from sim_bridge.scr.telemetry import COLUMN_COUNT, CONTROL_NAMES
from sim_bridge.torcs.process import Event, TorcsProcess
from sim_bridge.torcs.race import Race, ScrCar
from sim_bridge.torcs.view import View

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Foul:
    """What voided a lap. TORCS notes only the first of a lap."""

    cause: str  # wall or cut corner
    from_start: float  # metres
    side: str  # of the road: left or right


@dataclass(frozen=True)
class Lap:
    time: float
    valid: bool | None  # None where a remote server cannot tell
    foul: Foul | None = None


@dataclass(frozen=True)
class Contact:
    other: int  # the other car's place on the grid
    lap: int  # from 1
    from_start: float


@dataclass(frozen=True)
class Result:
    """One car's race. None is what a remote server cannot tell."""

    laps: tuple[Lap, ...]
    outcome: str  # finished, stopped, eliminated, wrecked, out of fuel, or ended by the server
    damage: int
    top_speed: float  # km/h
    position: int
    penalty: float | None = None  # seconds, for cutting corners
    contacts: int | None = None  # with other cars
    contact_places: tuple[Contact, ...] = ()

    @property
    def time(self) -> float:
        """Of the laps that it has completed, without the penalty."""
        return sum(lap.time for lap in self.laps)

    @property
    def best_lap(self) -> float | None:
        return min((lap.time for lap in self.laps if lap.valid is not False), default=None)


def laps_of(car: int, events: list[Event]) -> tuple[Lap, ...]:
    laps, foul = [], None
    for event in (event for event in events if event.get("car") == car):
        if event["event"] == "foul":
            foul = Foul(event["cause"], event["from_start"], event["side"])
        elif event["event"] == "lap":
            laps.append(Lap(event["time"], bool(event["valid"]), foul))
            foul = None
    return tuple(laps)


def contacts_of(car: int, events: list[Event]) -> tuple[Contact, ...]:
    own = [event for event in events if event["event"] == "contact" and event["car"] == car]
    return tuple(Contact(event["other"], event["lap"], event["from_start"]) for event in own)


def _overtakes_on_penalty(behind: Result, ahead: Result) -> bool:
    """TORCS's rule: a car that is laps down is taken to have gone on at its average pace."""
    if not (ahead.penalty and ahead.laps and behind.laps) or "wrecked" in (ahead.outcome, behind.outcome):
        return False
    return behind.time * len(ahead.laps) / len(behind.laps) + (behind.penalty or 0) < ahead.time + ahead.penalty


def after_penalties(results: list[Result]) -> list[Result]:
    """The same results, with the places that they have once the time penalties are added."""
    standings: list[Result] = []
    for result in sorted(results, key=lambda result: result.position):
        place = len(standings)
        while place and _overtakes_on_penalty(result, standings[place - 1]):
            place -= 1
        standings.insert(place, result)
    return [replace(result, position=standings.index(result) + 1) for result in results]


def bind(host: str, port: int) -> socket.socket:
    require(0 <= port < 65536, "The port", port, "from 0 to 65535")
    listener = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        if error.errno == errno.EADDRINUSE:
            raise RacerError(
                f"UDP port {port} is busy: another program holds it. End that program, or choose another port."
            ) from None
        raise RacerError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose an address of this machine."
        ) from None
    return listener


class Server:
    """By default it is private: free loopback ports, lock step, and our extra fields in each state."""

    def __init__(
        self,
        race: Race,
        *,
        public: tuple[str, int] | None = None,  # the host and the port of slot 0
        timeout: float = 0,  # seconds to wait for a reply; 0 is lock step
        speed: float = 0,  # times real time; 0 is as fast as possible
        view: View | None = None,
        watched: Sequence[int] = (),  # places of robots whose telemetry is sent too
        record: bool = False,  # keeps tapes of the latest race
        like_vtorcs: bool = False,  # its tick and its fields
        vision: bool = False,  # like vtorcs: the view, which must be 64 x 64, is sent as `img`
    ) -> None:
        self.race, self.view = race, view
        self.ports: dict[int, int] = {}  # by place on the grid
        self.frame_pipe = -1
        settings: dict[str, object] = {"TIMEOUT": timeout, "SPEED": speed, "OWN_CLIENT": int(public is None)}
        settings |= {"RECORD": int(record), "VTORCS": int(like_vtorcs), "VISION": int(vision)}
        with ExitStack() as handed_over, ExitStack() as kept:
            seats = {}
            for place, car in enumerate(race.grid):
                if isinstance(car, ScrCar) or place in watched:
                    address = (public[0], public[1] and public[1] + car.slot) if public else (LOOPBACK, 0)
                    listener = handed_over.enter_context(bind(*address))
                    seats[place], self.ports[place] = listener.fileno(), listener.getsockname()[1]
            settings["SEATS"] = " ".join(f"{place}:{descriptor}" for place, descriptor in seats.items())
            descriptors = list(seats.values())
            if view:
                self.frame_pipe, writing = os.pipe()
                kept.callback(os.close, self.frame_pipe)
                handed_over.callback(os.close, writing)
                descriptors.append(writing)
                settings |= {"FRAME_PIPE": writing, **view.module_settings()}
            self.process = TorcsProcess(race, settings, descriptors, view)
            kept.callback(self.process.close)
            self.process.wait_for("ready")
            self.close = weakref.finalize(self, kept.pop_all().close)

    def tape(self, place: int) -> tuple[Array, Array]:
        """A recorded car's states and controls, once the race has ended."""
        file = self.process.folder / f"tape-{place}.f64"
        rows = (np.fromfile(file) if file.exists() else np.zeros(0)).reshape(-1, COLUMN_COUNT + len(CONTROL_NAMES))
        return rows[:, :COLUMN_COUNT].astype(np.float32), rows[:, COLUMN_COUNT:].astype(np.float32)

    def results(self) -> list[Result]:
        """In grid order. Call it once the race has ended or been stopped."""
        self.process.new_events()
        events = self.process.events
        finals = [event for event in events if event["event"] == "result"]
        if len(finals) < len(self.race.grid):
            raise self.process.fault("gave no result")
        on_the_road = [
            Result(
                laps_of(final["car"], events),
                **{key: final[key] for key in ("outcome", "damage", "top_speed", "position", "penalty", "contacts")},
                contact_places=contacts_of(final["car"], events),
            )
            for final in finals
        ]
        return after_penalties(on_the_road)
