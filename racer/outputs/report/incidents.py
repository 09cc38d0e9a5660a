"""What went wrong in the followed car's race, in words."""

from typing import NamedTuple

import numpy as np

from racer.outputs.report.races import RaceData
from racer.records.record import Event

KINDS = ("void lap", "contact", "wall", "ground", "spin", "recovery", "retirement")


class Incident(NamedTuple):
    lap: int
    from_start: float
    kind: str
    cause: str


def _cause(race: RaceData, event: Event) -> str:
    details, seat = event.details, race.record.followed_seat
    if event.kind == "void lap":
        return f"{details['cause']} on the {details['side']}"
    if "damages" not in details:
        return details.get("cause", "")
    damage = f"{details['damages'][event.cars.index(seat)]} damage"
    if event.kind != "contact":
        return damage
    other = next((race.names[other] for other in event.cars if other != seat), "a car")
    speed = "" if details["closing_speed"] is None else f" at {details['closing_speed']:.0f} km/h"
    return f"with {other}{speed}: {damage}"


def incidents_of(race: RaceData) -> list[Incident]:
    """An event has the lap of its first car, and the followed one may be on another."""
    record = race.record
    lap_ends = np.cumsum([lap.time for lap in race.result.laps])
    return [
        Incident(
            own.lap if own.cars[0] == record.followed_seat else int(np.searchsorted(lap_ends, own.time)) + 1,
            own.place,
            own.kind,
            _cause(race, own),
        )
        for own in record.events_of(record.followed_seat, *KINDS)
    ]
