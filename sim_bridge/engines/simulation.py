"""Which TORCS to drive in: the track, the car and the way to reach it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from sim_bridge.errors import RacerError, require
from sim_bridge.field.entrants import Entrant, OutsideEntrant
from sim_bridge.field.seats import Field, Garage, is_setup_text, line_up, setup_text
from sim_bridge.scr.client import parse_address
from sim_bridge.torcs.catalog import Track, find_car, find_track
from sim_bridge.torcs.install import STOCK, torcs_reference
from sim_bridge.torcs.race import MOST_SCR_CARS, ScrCar

LONGEST_WAIT = 1e6  # seconds; the system's timeouts overflow not far above


@dataclass(frozen=True)
class Simulation:
    track: tuple[str, ...] = ("g-track-1",)
    """Tracks by name, title or folder. The cars are shared out among several."""
    car: str = "car1-trb1"
    """The car, by name or title."""
    torcs: tuple[str, ...] = (STOCK,)
    """1.3.7, 1.3.4 or the folder of your own TORCS. With several, each track is driven on each."""
    opponents: tuple[str, ...] = ()
    """The other cars of each race: robots by name, or any other DRIVER but a client."""
    cars_per_race: int = 1
    """How many of the agent's cars share a race (batch transport only)."""
    grid: int = 1
    """The place on the grid of the agent's first car."""
    transport: Literal["auto", "batch", "udp"] = "auto"
    """auto is batch, unless a render_mode or another server calls for UDP."""
    connect: str = ""
    """HOST:PORT of an SCR server to use in place of the local engine."""
    launch: str = ""
    """With connect: the command that starts your TORCS, which can then be relaunched."""
    fuel: float = 0.0
    """Litres at the start; 0 is the car's default, a full tank."""
    setup: str = ""
    """A TORCS car set-up file, or its text."""
    noisy: bool = False
    """Noisy range finders, as with the patched TORCS's -noisy."""
    relaunch_every: int = 100
    """Episodes per car between relaunches of TORCS; 0 is never."""
    patience: float = 10.0
    """Seconds of silence after which TORCS counts as hung; inf is never."""

    def __post_init__(self) -> None:
        require(len(self.track) > 0, "track", self.track, "one or more tracks")
        distinct = 0 < len(self.torcs) == len(set(self.torcs))
        require(distinct, "torcs", self.torcs, "one or more different versions or folders")
        require(0 <= self.fuel < 1000, "fuel", self.fuel, "0 (a full tank) or a number of litres")
        require(self.relaunch_every >= 0, "relaunch_every", self.relaunch_every, "0 (never) or more")
        require(self.patience > 0, "patience", self.patience, "above 0")
        object.__setattr__(self, "patience", min(self.patience, LONGEST_WAIT))
        require(1 <= self.cars_per_race <= MOST_SCR_CARS, "cars_per_race", self.cars_per_race, f"1 to {MOST_SCR_CARS}")
        require(1 <= self.grid <= len(self.opponents) + 1, "grid", self.grid, f"from 1 to {len(self.opponents) + 1}")
        if self.transport == "batch" and self.connect:
            raise RacerError("A batch runs in the local engine. For connect, use the transport udp.")
        if self.cars_per_race > 1 and self.over_udp:
            raise RacerError("Only in a batch can several of the agent's cars share a race. Use the transport batch.")
        if self.launch and not self.connect:
            raise RacerError("launch starts your own TORCS, so it needs connect, such as localhost:3001, to reach it.")
        if self.connect:
            parse_address(self.connect)
            if self.opponents or self.fuel or self.setup or self.noisy or self.track_count > 1:
                raise RacerError(
                    "With connect, the server sets opponents, fuel, set-up and noise, and runs one track on one "
                    "TORCS. Leave them out."
                )

    @property
    def track_count(self) -> int:
        """A track counts once for each TORCS."""
        return len(self.track) * len(self.torcs)

    def tracks(self) -> list[Track]:
        """The first track on each TORCS, then the second, and so on."""
        return [find_track(name, torcs) for name in self.track for torcs in self.torcs]

    @property
    def over_udp(self) -> bool:
        return self.transport == "udp" or bool(self.connect)

    def resolved(self) -> "Simulation":
        """With every name in its stored spelling. Unknown ones raise."""
        names_a_file = self.setup and not is_setup_text(self.setup)
        setup = str(Path(self.setup).expanduser().resolve()) if names_a_file else self.setup
        track = tuple(found.reference for found in self.tracks()[:: len(self.torcs)])
        car, *_ = (find_car(self.car, torcs) for torcs in self.torcs)
        return replace(self, track=track, car=car, torcs=tuple(map(torcs_reference, self.torcs)), setup=setup)

    def scr_car(self) -> ScrCar:
        return ScrCar(find_car(self.car, self.torcs[0]), fuel=self.fuel or None, setup=setup_text(self.setup))

    def field(self, opponents: Sequence[Entrant]) -> Field:
        """`opponents` are those that the setting names."""
        agent = OutsideEntrant("agent", self.scr_car())
        return line_up([agent] * self.cars_per_race, opponents, self.grid, Garage(torcs=self.torcs[0]))
