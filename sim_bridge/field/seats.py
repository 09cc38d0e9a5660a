"""A race is a list of seats. `line_up` is the one function that fills them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sim_bridge.errors import RacerError, require
from sim_bridge.field.entrants import Entrant, RobotEntrant
from sim_bridge.field.naming import with_distinct_names
from sim_bridge.notices import warn_once
from sim_bridge.pilots.pilot import Pilot
from sim_bridge.torcs import install
from sim_bridge.torcs.catalog import Robot, Track, find_car, find_robot
from sim_bridge.torcs.params import parse_params, read_params, to_text
from sim_bridge.torcs.proofread import loose
from sim_bridge.torcs.race import MOST_CARS, MOST_SCR_CARS, ScrCar

DEFAULT_TRACK, DEFAULT_CAR = "g-track-1", "car1-trb1"
MOST_FUEL = 1000.0  # litres; each car has a lower limit of its own


def is_setup_text(setup: str) -> bool:
    return setup.lstrip().startswith("<")


def setup_text(setup: str | Path) -> str:
    """Of a set-up that is given as a file, or as its text."""
    if not setup:
        return ""
    if is_setup_text(str(setup)):
        return to_text(parse_params(str(setup).encode(errors="replace"), "The car set-up"))
    return to_text(read_params(Path(setup).expanduser()))


@dataclass(frozen=True)
class Garage:
    """What the user has chosen of the cars."""

    car: str = ""  # for everyone; by default the followed driver's, but a saved driver keeps its own
    setup: str = ""  # this and the fuel are for the followed driver, in place of its own
    fuel: float = 0.0  # litres
    torcs: str = install.STOCK  # whose cars they are

    def __post_init__(self) -> None:
        require(0 <= self.fuel < MOST_FUEL, "fuel", self.fuel, "0 (the driver's own load) or a number of litres")


STOCK = Garage()


@dataclass(frozen=True)
class Seat:
    entrant: Entrant
    entry: ScrCar | Robot  # what TORCS is told: the car with its set-up and fuel, or the robot's slot

    @property
    def name(self) -> str:
        return self.entrant.name

    @property
    def car(self) -> str:
        return self.entry.car

    def pilot(self, track: Track) -> Pilot:
        return self.entrant.pilot(track, self.entry if isinstance(self.entry, ScrCar) else ScrCar(self.car))


@dataclass(frozen=True)
class Field:
    seats: tuple[Seat, ...]  # in grid order
    followed: tuple[int, ...]  # the seats that the results are about: one driver's, an agent's or a server's clients'

    @property
    def grid(self) -> tuple[ScrCar | Robot, ...]:
        return tuple(seat.entry for seat in self.seats)

    @property
    def names(self) -> list[str]:
        return [seat.name for seat in self.seats]

    @property
    def has_robots(self) -> bool:
        return any(seat.entrant.is_robot for seat in self.seats)

    @property
    def piloted(self) -> list[int]:
        """The seats of the opponents that are no robots."""
        return [index for index, seat in enumerate(self.seats) if not (index in self.followed or seat.entrant.is_robot)]


def _entry(entrant: Entrant, car: str, taken: Sequence[ScrCar | Robot], torcs: str) -> ScrCar | Robot:
    if isinstance(entrant, RobotEntrant):
        return find_robot(entrant.robot, car, [entry for entry in taken if isinstance(entry, Robot)], torcs)
    own = entrant.own_car
    fitted = own if own and loose(own.car) == loose(car) else ScrCar(car)  # a set-up suits one car only
    return replace(fitted, car=car, name=entrant.name)


def _followed_entry(entrant: Entrant, garage: Garage, taken: Sequence[ScrCar | Robot]) -> ScrCar | Robot:
    car = find_car(garage.car or (entrant.own_car.car if entrant.own_car else DEFAULT_CAR), garage.torcs)
    entry = _entry(entrant, car, taken, garage.torcs)
    if isinstance(entry, ScrCar):
        return replace(entry, setup=setup_text(garage.setup) or entry.setup, fuel=garage.fuel or entry.fuel)
    if garage.setup or garage.fuel:
        raise RacerError(f"{entrant.name} chooses its own set-up and fuel, as every robot does. Leave those out.")
    if garage.car and entry.car != car:
        warn_once(f"{entrant.name} races in {entry.car}, since it has no {car}. `racer list robots` shows their cars.")
    return entry


def _check_size(entrants: Sequence[Entrant], opponents: int, grid: int) -> None:
    require(1 <= grid <= opponents + 1, "grid", grid, f"from 1 to {opponents + 1}")
    require(len(entrants) <= MOST_CARS, "The number of cars", len(entrants), f"from 1 to {MOST_CARS}")
    if (ours := sum(not entrant.is_robot for entrant in entrants)) > MOST_SCR_CARS:
        raise RacerError(
            f"This race has {ours} cars that are not robots, and TORCS's SCR server has room for {MOST_SCR_CARS}. "
            f"Leave out {ours - MOST_SCR_CARS}, or let robots take their seats."
        )


def _say_if_mixed(field: Field) -> None:
    by_car: dict[str, list[str]] = {}
    for seat in field.seats:
        by_car.setdefault(seat.car, []).append(seat.name)
    if len(by_car) > 1:
        groups = (f"{', '.join(sorted(names))} in {car}" for car, names in sorted(by_car.items()))
        warn_once(f"The field is mixed, so the cars are not equal: {'; '.join(groups)}.")


def line_up(
    followed: Sequence[Entrant], opponents: Sequence[Entrant] = (), grid: int = 1, garage: Garage = STOCK
) -> Field:
    """The followed cars stand together, from this place on the grid."""
    entrants = with_distinct_names([*followed, *opponents])
    _check_size(entrants, len(opponents), grid)
    entries: list[ScrCar | Robot] = []
    for entrant in entrants[: len(followed)]:
        entries.append(_followed_entry(entrant, garage, entries))
    for entrant in entrants[len(followed) :]:
        car = garage.car or (entrant.own_car or entries[0]).car
        entries.append(_entry(entrant, find_car(car, garage.torcs), entries, garage.torcs))

    slots = iter(range(MOST_SCR_CARS))  # the followed cars get the first, and so a server's first ports
    seats = [
        Seat(entrant, replace(entry, slot=next(slots)) if isinstance(entry, ScrCar) else entry)
        for entrant, entry in zip(entrants, entries, strict=True)
    ]
    own, others, ahead = seats[: len(followed)], seats[len(followed) :], grid - 1
    field = Field((*others[:ahead], *own, *others[ahead:]), tuple(range(ahead, ahead + len(own))))
    _say_if_mixed(field)
    return field
