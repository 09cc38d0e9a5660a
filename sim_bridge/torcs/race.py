"""A race: its track, its grid and its race file."""

from dataclasses import dataclass
from xml.etree.ElementTree import Element

from sim_bridge.errors import RacerError, require
from sim_bridge.torcs import tracks_134
from sim_bridge.torcs.car_setup import fitted_setup
from sim_bridge.torcs.catalog import Robot, Track
from sim_bridge.torcs.install import OLDER, STOCK, Installation, find_torcs
from sim_bridge.torcs.params import new_params, parse_params, section, sections, to_text, update, value
from sim_bridge.torcs.proofread import NUMBER, UNREAD, Schema, proofread
from sim_bridge.torcs.track_file import STARTING_GRID

SCR_MODULE = "scr_server"
MOST_SCR_CARS = 10
MOST_CARS = 40
MOST_LAPS = 100_000
SESSION_NAME = "Race"  # TORCS uses it in parameter paths, so a user's is not kept
# What a race file may say about one session.
SESSION: Schema = {
    "type": ("race", "qualifications", "practice"),
    "Starting Grid": STARTING_GRID,
    **dict.fromkeys(("laps", "distance", "maximum drivers", "maximum dammage", "damage factor"), NUMBER),
    **dict.fromkeys(("fuel consumption factor", "refuel fuel flow", "damage repair factor"), NUMBER),
    **dict.fromkeys(("cars per pit", "pit speed limit", "pitstop base time"), NUMBER),
    "invalidate best lap on wall touch": ("yes", "no"),
    "invalidate best lap on corner cutting": ("yes", "no"),
    "corner cutting time penalty": ("yes", "no"),
    **dict.fromkeys(("starting order", "restart", "splash menu", "display mode", "display results"), UNREAD),
    **dict.fromkeys(("display starting grid", "Points"), UNREAD),
}


@dataclass(frozen=True)
class ScrCar:
    """A car that an SCR client drives."""

    car: str
    slot: int = 0
    fuel: float | None = None  # litres; the car's default is a full tank
    setup: str = ""  # the text of a TORCS car set-up file
    name: str = "racer"

    def setup_file(self, torcs: str | Installation = STOCK) -> str | None:
        if not self.setup and self.fuel is None:
            return None
        return fitted_setup(self.setup, self.car, self.fuel, find_torcs(torcs))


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
    strict: bool = False  # a wall or a cut corner voids a lap even in a race on 1.3.4, as in its qualifying
    template: str = ""  # the text of a race file, whose first session's rules and grid spacing are kept

    def __post_init__(self) -> None:
        require(1 <= self.laps <= MOST_LAPS, "laps", self.laps, f"from 1 to {MOST_LAPS}")
        require(1 <= len(self.grid) <= MOST_CARS, "The number of cars", len(self.grid), f"from 1 to {MOST_CARS}")
        slots = [car.slot for car in self.grid if isinstance(car, ScrCar)]
        fitting = len(set(slots)) == len(slots) and all(0 <= slot < MOST_SCR_CARS for slot in slots)
        require(fitting, "The list of SCR cars", slots, f"distinct numbers from 0 to {MOST_SCR_CARS - 1}")

    @staticmethod
    def template_of(session: Element) -> str:
        root = new_params({"Races": {"1": {"name": SESSION_NAME}}})
        section(root, SESSION_NAME).extend(session)
        return to_text(root)

    def rules(self) -> Element:
        """The session's section. A template may come from a stranger's recording, so nothing else of it is used."""
        given = parse_params(self.template.encode(), "The race file") if self.template else new_params(_STANDARD)
        if not (listed := sections(given, "Races")):
            raise RacerError("The race file lists nothing under 'Races'.")
        root = new_params({})
        session = section(root, SESSION_NAME)
        session.extend(section(given, value(listed[0], "name")))
        proofread(root, {SESSION_NAME: SESSION}, "The race file")
        ours = {"laps": self.laps, "distance": 0, "starting order": "drivers list", "maximum drivers": MOST_CARS}
        ours |= {"display mode": "normal", "splash menu": "no"}
        if not self.use_fuel:
            ours |= {"fuel consumption factor": 0}
        if self.practice:
            ours |= {"type": "practice", "Starting Grid": {"rows": 1}}
        update(session, ours)
        if self.track.torcs.version == OLDER:
            update(session, tracks_134.lap_rules(self.strict or value(session, "type", "race") != "race"))
        return session

    def file(self) -> str:
        drivers = {
            str(place): {"module": SCR_MODULE if isinstance(car, ScrCar) else car.module, "idx": car.slot}
            for place, car in enumerate(self.grid, 1)
        }
        _, category, name, _ = self.track.place_in_torcs.parts
        track = {"name": name, "category": category}
        root = new_params({"Tracks": {"1": track}, "Races": {"1": {"name": SESSION_NAME}}, "Drivers": drivers})
        root.append(self.rules())
        return to_text(root)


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
