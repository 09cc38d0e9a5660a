"""What went wrong in a race, where and why."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from racer.outputs.report.races import RaceData
from sim_bridge.pilots.recovery import Recovery
from sim_bridge.scr.telemetry import Telemetry

CAR_NEARBY = 6.0  # metres between centres
SAME_HIT = 1.0  # seconds


class Incident(NamedTuple):
    lap: int
    from_start: float
    kind: str
    cause: str


def _void_laps(race: RaceData) -> Iterator[Incident]:
    for number, lap in enumerate(race.result.laps, 1):
        if foul := lap.foul:
            yield Incident(number, foul.from_start, "void lap", f"{foul.cause} on the {foul.side}")


def _contacts(race: RaceData) -> Iterator[Incident]:
    for contact in race.result.contact_places:
        yield Incident(contact.lap, contact.from_start, "contact", f"with {race.names[contact.other]}")


def _hits(race: RaceData) -> Iterator[Incident]:
    """From the damage. Those with cars are left to the race engine, if it has judged the race."""
    states = race.states
    damage = np.diff(states.damage, prepend=states.damage[0])
    ticks = np.flatnonzero(damage > 0)
    pauses = np.diff(np.cumsum(states.tick)[ticks]) > SAME_HIT
    for hit in np.split(ticks, np.flatnonzero(pauses) + 1) if len(ticks) else ():
        with_a_car = states.opponents[hit[0]].min() < CAR_NEARBY
        if race.caveat or not with_a_car:
            cause = f"with {'a car' if with_a_car else 'a wall or the ground'}: {damage[hit].sum():.0f} damage"
            yield Incident(int(states.laps[hit[0]]) + 1, float(states.from_start[hit[0]]), "contact", cause)


def _recoveries(race: RaceData) -> Iterator[Incident]:
    """By the rule that hands our own drivers' cars to the recovery."""
    recovery = Recovery(race.track_limit)
    for row in race.states.data[race.states.laps < max(1, len(race.result.laps) + (race.result.outcome != "finished"))]:
        state, uses = Telemetry(row), recovery.uses
        recovery.controls(state)
        if recovery.uses > uses:
            yield Incident(int(state.laps) + 1, float(state.from_start), "recovery", recovery.cause)


def incidents_of(race: RaceData) -> list[Incident]:
    return sorted([*_void_laps(race), *_contacts(race), *_hits(race), *_recoveries(race)])
