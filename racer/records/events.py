"""Finds the events of a race: those that the race engine announced, those of the pilots, and those in the telemetry."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from racer.records.contacts import with_manner
from racer.records.record import Event, Record
from sim_bridge.arrays import Array
from sim_bridge.pilots.pilot import Mishap
from sim_bridge.pilots.recovery import LOST_ANGLE
from sim_bridge.scr.sectors import CONTACT_DISTANCE
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.torcs.results import INCIDENTS, RETIREMENTS, Announcement

CLEAR_AHEAD = 4.5  # metres between centres, about a car's length; until then the two are side by side
STRAIGHT_AGAIN = 0.5  # radians, below which a spin is over
SAME_HIT = 1.0  # seconds
DETAILS: tuple[str, ...] = ("cause", "side", "closing_speed", "damages")


def _event_at(record: Record, kind: str, tick: int, seats: tuple[int, ...], **details: Any) -> Event:
    state = Telemetry(record.cars[seats[0]].states[tick])
    time, place = round(float(record.clock[tick]), 3), round(float(state.from_start), 1)
    return Event(kind, time, int(state.laps) + 1, place, seats, details)


def _switches(on: Array, off: Array) -> list[int]:
    """The ticks at which something that starts off comes on or goes off again, in turn."""
    decided = np.flatnonzero(on | off)
    return decided[np.diff(on[decided], prepend=False)].tolist()


def announced(announcements: Iterable[Announcement]) -> Iterator[Event]:
    for own in announcements:
        if own["event"] in INCIDENTS:
            details = {name: own[name] for name in DETAILS if name in own}
            if "damages" in own:
                details["damage"] = sum(own["damages"])
            yield Event(own["event"], own["time"], own["lap"], own["place"], tuple(own["cars"]), details)
        elif own["event"] == "result" and own["outcome"] in RETIREMENTS:
            yield Event("retirement", own["time"], own["lap"], own["place"], (own["car"],), {"cause": own["outcome"]})


def _passes(record: Record, lap_length: float) -> Iterator[Event]:
    """For position, so lapping a car is none. A pass counts once it is a car's length clear, or if it holds to the
    end of either car's race, and it is dated to when the two were level."""
    progress = [np.unwrap(Telemetry(car.states).from_start.astype(float), period=lap_length) for car in record.cars]
    racing = [record.racing_ticks(seat) for seat in range(len(record.cars))]
    for ahead, behind in combinations(range(len(record.cars)), 2):
        first, end = racing[ahead].start, min(racing[ahead].stop, racing[behind].stop)
        if end <= first:
            continue
        lead = progress[behind][first:end] - progress[ahead][first:end]
        clear = np.abs(lead) > CLEAR_AHEAD
        clear[-1] = True
        for tick in _switches(clear & (lead > 0), clear & (lead < 0)):
            level = np.flatnonzero(lead[:tick] * lead[tick] <= 0)
            seats = (behind, ahead) if lead[tick] > 0 else (ahead, behind)
            yield _event_at(record, "pass", first + (level[-1] + 1 if len(level) else 0), seats)


def spin_ticks(angle: Array) -> list[tuple[int, int]]:
    """For each spin, the tick at which the car is lost, and the one at which it is straight again or the last."""
    switches = [*_switches(np.abs(angle) >= LOST_ANGLE, np.abs(angle) < STRAIGHT_AGAIN), len(angle) - 1]
    return list(zip(switches[::2], switches[1::2], strict=False))


def _spins(record: Record, seat: int) -> Iterator[Event]:
    ticks = record.racing_ticks(seat)
    for tick, _ in spin_ticks(Telemetry(record.cars[seat].states[ticks]).angle):
        yield _event_at(record, "spin", ticks.start + tick, (seat,))


def _hits(record: Record, seat: int) -> Iterator[Event]:
    """From the damage, where no race engine has told what was hit. The ground then counts as a wall."""
    racing = record.racing_ticks(seat)
    states = Telemetry(record.cars[seat].states[: racing.stop])
    damage = np.diff(states.damage, prepend=states.damage[:1])
    ticks = np.flatnonzero(damage > 0)
    pauses = np.diff(record.clock[ticks]) > SAME_HIT
    for hit in np.split(ticks, np.flatnonzero(pauses) + 1) if len(ticks) else ():
        points = int(damage[hit].sum())
        if states.opponents[hit[0]].min() < CONTACT_DISTANCE:
            unknown = {"closing_speed": None, "manner": None}
            yield _event_at(record, "contact", hit[0], (seat,), **unknown, damages=[points], damage=points)
        else:
            yield _event_at(record, "wall", hit[0], (seat,), damages=[points], damage=points)


def _recoveries(record: Record, seat: int, mishaps: Sequence[Mishap]) -> Iterator[Event]:
    racing = record.racing_ticks(seat)
    states = Telemetry(record.cars[seat].states[racing])
    for state, cause in mishaps:
        ticks = np.flatnonzero((states.laps == state.laps) & (states.lap_time == np.float32(state.lap_time)))
        if len(ticks):  # or it came after the flag
            yield _event_at(record, "recovery", racing.start + ticks[0], (seat,), cause=cause)


def with_events(
    record: Record, announcements: Iterable[Announcement] = (), mishaps: Mapping[int, Sequence[Mishap]] | None = None
) -> Record:
    """`mishaps` are the pilots', by seat."""
    events = [with_manner(record, own) if own.kind == "contact" else own for own in announced(announcements)]
    if record.track_map:
        events += _passes(record, record.track_map.length)
    for seat in range(len(record.cars)):
        events += _spins(record, seat)
        events += _recoveries(record, seat, (mishaps or {}).get(seat, ()))
        if not record.judged:
            events += _hits(record, seat)
    return replace(record, events=tuple(sorted(events, key=lambda event: event.time)))
