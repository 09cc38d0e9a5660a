"""What TORCS's race engine has decided: each car's laps, outcome and position."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

Announcement = dict[str, Any]  # one line from native/steward.c
FINISHED, STOPPED = "finished", "stopped"  # the second by Ctrl-C
RETIREMENTS = ("retired", "eliminated", "wrecked", "out of fuel")
INCIDENTS = ("contact", "wall", "ground", "void lap")  # the announcements that have a time, a lap, a place and cars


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
class Result:
    """One car's race, up to its own flag. None is what a remote server cannot tell."""

    laps: tuple[Lap, ...]
    outcome: str  # finished, did not finish, stopped, one of RETIREMENTS, or ended by the server
    damage: int
    top_speed: float  # km/h
    position: int
    penalty: float | None = None  # seconds, for cutting corners
    ended_at: float | None = None  # seconds from the green light

    @property
    def finished(self) -> bool:
        return self.outcome == FINISHED

    @property
    def time(self) -> float:
        """Of the laps that it has completed, without the penalty."""
        return sum(lap.time for lap in self.laps)

    @property
    def race_time(self) -> float:
        """With the penalty."""
        return self.time + (self.penalty or 0)

    @property
    def best_lap(self) -> float | None:
        return min((lap.time for lap in self.laps if lap.valid is not False), default=None)


def laps_of(seat: int, announcements: Sequence[Announcement]) -> tuple[Lap, ...]:
    laps, foul = [], None
    for own in announcements:
        if own["event"] == "void lap" and own["cars"] == [seat]:
            foul = Foul(own["cause"], own["place"], own["side"])
        elif own["event"] == "lap" and own["car"] == seat:
            laps.append(Lap(own["time"], bool(own["valid"]), foul))
            foul = None
    return tuple(laps)


def _overtakes_on_penalty(behind: Result, ahead: Result) -> bool:
    """As in TORCS, a finisher that is laps down is taken to have gone on at its average pace."""
    if not (ahead.penalty and ahead.finished and behind.finished):
        return False
    return behind.time * len(ahead.laps) / len(behind.laps) + (behind.penalty or 0) < ahead.time + ahead.penalty


def after_penalties(results: Sequence[Result]) -> list[Result]:
    """The same results, with the positions that they have once the time penalties are added."""
    order: list[int] = []
    for seat in sorted(range(len(results)), key=lambda seat: results[seat].position):
        rank = len(order)
        while rank and _overtakes_on_penalty(results[seat], results[order[rank - 1]]):
            rank -= 1
        order.insert(rank, seat)
    return [replace(result, position=order.index(seat) + 1) for seat, result in enumerate(results)]


def results_in(announcements: Sequence[Announcement]) -> list[Result]:
    """In grid order."""
    figures = ("outcome", "damage", "top_speed", "position", "penalty")
    return after_penalties(
        [
            Result(laps_of(own["car"], announcements), **{name: own[name] for name in figures}, ended_at=own["time"])
            for own in announcements
            if own["event"] == "result"
        ]
    )
