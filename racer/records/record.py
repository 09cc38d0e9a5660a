"""The record of a race. Tables, JSON, reports and recordings only read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sim_bridge.arrays import Array
from sim_bridge.errors import require, unknown
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.torcs.install import STOCK
from sim_bridge.torcs.results import STOPPED, Result

ROUNDING = 0.001  # seconds, of an event's time


def seat_called(name: str, names: list[str]) -> int:
    """A robot's name needs no robot: before it."""
    for spelling in (name, f"robot:{name}"):
        if spelling in names:
            return names.index(spelling)
    raise unknown("car in this race", name, names)


@dataclass(frozen=True)
class Event:
    kind: str  # pass, contact, wall, ground, void lap, spin, recovery or retirement
    time: float  # seconds from the green light
    lap: int  # from 1; this and the place are those of the first car
    place: float  # metres from the line
    cars: tuple[int, ...]  # their seats; the car that passes, or that hits the other, comes first
    details: dict[str, Any] = field(default_factory=dict)  # by kind: see docs/commands.md


@dataclass(frozen=True, eq=False, kw_only=True)
class CarRecord(Result):
    """Its ticks begin with the countdown, and go on after its flag until the whole race ends."""

    name: str
    car: str
    states: Array  # ticks x the columns of Telemetry
    controls: Array  # ticks x CONTROL_NAMES
    angles: tuple[float, ...] = ()  # of its range finders, if they were read
    livery: bytes = b""  # its paint as a PNG picture, if it was given one
    colour: str = ""  # #rrggbb, if it is to have the same in every race


@dataclass(frozen=True, eq=False)
class Record:
    cars: tuple[CarRecord, ...]  # by seat
    followed_seat: int
    clock: Array  # seconds from the green light, for each tick
    events: tuple[Event, ...]  # in the order of time
    race: dict[str, Any]  # enough to drive it again, as `describe` gives it
    track_name: str
    track_title: str
    track_map: TrackMap | None = None  # None, like the next, where our race engine did not judge the race
    judged: bool = False
    remote: bool = False  # on a server of someone else, whose race `race` only guesses
    missed_replies: int | None = None  # of the followed car, where any can be missed
    has_recoveries: bool = True  # a recording of version 1 does not tell them

    @property
    def followed(self) -> CarRecord:
        return self.cars[self.followed_seat]

    @property
    def torcs(self) -> str | None:
        """A version or a folder. Another's server does not tell, so there it is the user's word, if any."""
        return self.race.get("torcs", None if self.remote else STOCK)

    @property
    def names(self) -> list[str]:
        return [car.name for car in self.cars]

    @property
    def interrupted(self) -> bool:
        return any(car.outcome == STOPPED for car in self.cars)

    @property
    def result_order(self) -> list[int]:
        """The seats, from the winner's."""
        return sorted(range(len(self.cars)), key=lambda seat: self.cars[seat].position)

    def following(self, name: str) -> "Record":
        """The same race, told about another of its cars."""
        seat = seat_called(name, self.names)
        require(len(self.cars[seat].states) > 0, "--follow", name, "a car whose telemetry the recording holds")
        return self if seat == self.followed_seat else replace(self, followed_seat=seat, missed_replies=None)

    def dressed(self, liveries: Mapping[str, bytes], colours: Mapping[str, str]) -> "Record":
        """Both are by name."""
        cars = tuple(
            replace(car, livery=liveries.get(car.name, car.livery), colour=colours.get(car.name, car.colour))
            for car in self.cars
        )
        return replace(self, cars=cars)

    def state_at(self, seat: int, time: float) -> Array:
        """The first from that time on, or else the car's last."""
        states = self.cars[seat].states
        return states[min(int(self.clock.searchsorted(time - ROUNDING)), len(states) - 1)]

    def racing_ticks(self, seat: int) -> slice:
        """From the green light to the car's flag, or to wherever its race ended."""
        car = self.cars[seat]
        ticks = len(car.states)
        last = ticks if car.ended_at is None else int((self.clock[:ticks] < car.ended_at).sum())
        return slice(min(int(Telemetry(car.states).counting_down.sum()), last), last)

    def events_of(self, seat: int, *kinds: str) -> list[Event]:
        """Those up to its own flag, of these kinds or of any."""
        end = self.cars[seat].ended_at
        own = [event for event in self.events if seat in event.cars and (end is None or event.time <= end)]
        return [event for event in own if event.kind in kinds or not kinds]
