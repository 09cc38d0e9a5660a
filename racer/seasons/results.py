"""What a season keeps of each race, apart from its recording."""

from dataclasses import dataclass

from sim_bridge.torcs.results import FINISHED, Lap

DID_NOT_START, RETIRED = "did not start", "retired"
QUALIFYING, HEAT, FINAL = "qualifying", "heat", "final"


@dataclass(frozen=True)
class Fixture:
    """A race that is to be run."""

    round: int  # from 1; one for each of the season's tracks
    stage: str
    grid: tuple[str, ...]
    number: int = 0  # of a heat, from 1

    @property
    def title(self) -> str:
        return {QUALIFYING: f"Qualifying of {self.grid[0]}", HEAT: f"Heat {self.number}", FINAL: "Final"}[self.stage]


@dataclass(frozen=True)
class TeamResult:
    team: str
    outcome: str
    position: int | None = None  # only a finisher has one
    grid: int | None = None
    laps: tuple[Lap, ...] = ()
    time: float | None = None  # seconds, with its penalty
    best_lap: float | None = None  # of the valid ones
    damage: int | None = None
    reason: str = ""  # why its program is out
    has_log: bool = False

    @property
    def finished(self) -> bool:
        return self.outcome == FINISHED

    @property
    def started(self) -> bool:
        return self.outcome != DID_NOT_START


@dataclass(frozen=True)
class RaceResult:
    fixture: Fixture
    teams: tuple[TeamResult, ...]  # the finishers in order, then the others by distance, then those that did not start

    @property
    def took_place(self) -> bool:
        return any(own.started for own in self.teams)
