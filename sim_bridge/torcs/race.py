"""A race: its track, its grid and its race file."""

from dataclasses import dataclass
from pathlib import Path

from sim_bridge.errors import RacerError, require
from sim_bridge.torcs.catalog import Robot, Track, find_car, find_robot, find_track
from sim_bridge.torcs.params import new_params, parse_params, read_params, section, sections, to_text, update, value

SCR_MODULE = "scr_server"
MOST_SCR_CARS = 10
MOST_CARS = 40
MOST_LAPS = 100_000


@dataclass(frozen=True)
class ScrCar:
    """A car that an SCR client drives."""

    car: str
    slot: int = 0
    fuel: float | None = None  # litres; the car's default is a full tank
    setup: str = ""  # the text of a TORCS car set-up file
    name: str = "racer"

    def setup_file(self) -> str | None:
        if not self.setup and self.fuel is None:
            return None
        root = parse_params(self.setup.encode(), "The car set-up") if self.setup else new_params({})
        return to_text(root if self.fuel is None else update(root, {"Car": {"initial fuel": self.fuel}}))


@dataclass(frozen=True)
class Race:
    track: Track
    grid: tuple[ScrCar | Robot, ...]
    laps: int = 1
    use_fuel: bool = True
    count_damage: bool = True  # without it damage is still reported, but has no effect
    lap_limit: bool = True  # whether a very slow lap eliminates a car
    noise_seed: int | None = None  # noisy range finders
    practice: bool = False  # a practice session, from the middle of the road; some robots learn in one
    template: str = ""  # the text of a user's race file, whose rules and grid spacing are kept

    def __post_init__(self) -> None:
        require(1 <= self.laps <= MOST_LAPS, "laps", self.laps, f"from 1 to {MOST_LAPS}")
        require(1 <= len(self.grid) <= MOST_CARS, "The number of cars", len(self.grid), f"from 1 to {MOST_CARS}")
        slots = [car.slot for car in self.grid if isinstance(car, ScrCar)]
        fitting = len(set(slots)) == len(slots) and all(0 <= slot < MOST_SCR_CARS for slot in slots)
        require(fitting, "The list of SCR cars", slots, f"distinct numbers from 0 to {MOST_SCR_CARS - 1}")

    def file(self) -> str:
        root = parse_params(self.template.encode(), "The race file") if self.template else new_params(_STANDARD)
        name = value(sections(root, "Races")[0], "name")
        for listing in ("Tracks", "Races", "Drivers", "Drivers Start List"):
            root.remove(section(root, listing))
        drivers = {
            str(place): {"module": SCR_MODULE if isinstance(car, ScrCar) else car.module, "idx": car.slot}
            for place, car in enumerate(self.grid, 1)
        }
        rules = {"laps": self.laps, "distance": 0, "starting order": "drivers list", "maximum drivers": MOST_CARS}
        rules |= {"display mode": "normal", "splash menu": "no"} | (
            {} if self.use_fuel else {"fuel consumption factor": 0}
        )
        if self.practice:
            rules |= {"type": "practice", "Starting Grid": {"rows": 1}}
        track = {"name": self.track.name, "category": self.track.category}
        return to_text(
            update(root, {"Tracks": {"1": track}, "Races": {"1": {"name": name}}, "Drivers": drivers, name: rules})
        )


_STANDARD = {
    "Races": {"1": {"name": "Race"}},
    "Race": {
        "type": "race",
        "Starting Grid": {  # as in TORCS's Quick Race
            "rows": 2,
            "distance to start": 25,
            "distance between columns": 20,
            "offset within a column": 10,
            "initial height": 0.2,
        },
    },
}


def line_up(first: list[ScrCar], opponents: tuple[str, ...], car: str) -> tuple[ScrCar | Robot, ...]:
    """Our cars at the front, then robots by name."""
    robots: list[Robot] = []
    for name in opponents:
        robots.append(find_robot(name, car, robots))
    return (*first, *robots)


def _number(text: str, what: str, path: Path) -> float:
    try:
        number = float(text)
    except ValueError:
        number = -1
    require(0 <= number < 1e9, f"In {path}, {what}", text, "a number, 0 or more")
    return number


def read_race(path: Path, car: str) -> tuple[Race, float]:
    """The first session on the first track of a TORCS race file, and its distance in metres (0: by laps)."""
    root = read_params(path)
    for listing in ("Tracks", "Races", "Drivers"):
        if not sections(root, listing):
            raise RacerError(f"{path} lists nothing under '{listing}'. Use a race file, such as TORCS's quickrace.xml.")
    name = value(sections(root, "Races")[0], "name")
    if name not in [child.get("name") for child in sections(root)]:
        raise RacerError(f"{path} lists the race {name!r} under 'Races', but has no section of that name.")
    rules = section(root, name)
    grid: list[ScrCar | Robot] = []
    for entry in sections(root, "Drivers"):
        module, slot = value(entry, "module"), int(_number(value(entry, "idx", "0"), "a driver's idx", path))
        if module == "human":
            raise RacerError(f"{path} has a human driver. Name the module {SCR_MODULE} in that place.")
        taken = [entrant for entrant in grid if isinstance(entrant, Robot)]
        grid.append(ScrCar(find_car(car), slot) if module == SCR_MODULE else find_robot(f"{module}:{slot}", car, taken))
    if value(rules, "type") == "qualifying" and len(grid) > 1:
        raise RacerError(f"{path} starts with qualifying, one car at a time. Put a race or practice session first.")
    in_km = any(item.get("name") == "distance" and item.get("unit") == "km" for item in rules)
    metres = _number(value(rules, "distance", "0"), "the distance", path) * (1000 if in_km else 1)
    laps = 1 if metres else int(_number(value(rules, "laps", "30"), "the number of laps", path))
    track = find_track(value(sections(root, "Tracks")[0], "name"))
    return Race(track, tuple(grid), laps, template=to_text(root)), metres
