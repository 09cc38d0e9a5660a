"""What went wrong in a race, in words, and where."""

from typing import NamedTuple

from racer.records.record import Event, Record
from sim_bridge.scr.telemetry import Telemetry

BUMP_DAMAGE = 50  # of the 10,000 that end a race


class Incident(NamedTuple):
    event: Event
    story: str
    track_pos: float  # of its first car


def _story(event: Event) -> str:
    details = event.details
    if event.kind == "void lap":
        return f"void lap: {details['cause']} on the {details['side']}"
    if "damages" not in details:
        return f"{event.kind}: {details['cause']}" if details.get("cause") else event.kind
    damage = f"damage {' and '.join(map(str, details['damages']))}"
    if event.kind != "contact":
        return f"hit the {event.kind}: {damage}"
    if len(event.cars) == 1:
        return f"contact with a car: {damage}"
    return f"{details.get('manner', 'contact')}, closing at {details['closing_speed']:.0f} km/h: {damage}"


def is_a_bump(event: Event) -> bool:
    """A quick car has several on every lap of some tracks, and they would hide the incidents."""
    return event.kind == "ground" and event.details["damage"] < BUMP_DAMAGE


def incidents_of(record: Record) -> list[Incident]:
    """Of every car, in the order of time."""
    return [
        Incident(event, _story(event), float(Telemetry(record.state_at(event.cars[0], event.time)).track_pos))
        for event in record.events
        if event.kind != "pass" and not is_a_bump(event)
    ]
