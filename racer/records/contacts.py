"""Tells how two cars came to touch, from their paths along the track. It is a description, and no verdict."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from racer.records.record import Event, Record
from sim_bridge.scr.telemetry import Telemetry

LOOK_BACK = 2.0  # seconds before the contact
NOSE_TO_TAIL = 3.5  # metres along the track between the centres; cars that are nearer overlap
CAR_WIDTH = 2.0  # metres
LEAST_MOVE = 1.0  # metres
RULE = (
    f"A contact's kind comes from the cars' paths in the {LOOK_BACK:g} s before it, by the first of these that fits. "
    "Rejoining: one car alone was coming back from wholly off the road, or going the wrong way. "
    f"Cutting across: the centres were {NOSE_TO_TAIL:g} m or more apart along the track, and the car ahead had come "
    "over from another line. From behind: they were that far apart, and it had not. Side by side: they were nearer, "
    "and the car that moved further towards the other is named first. This is no verdict on who was at fault."
)


class Approach(NamedTuple):
    """One car's path in the seconds before a contact. Metres across the track count to the left of its middle."""

    lap: int
    place: float
    across: float
    across_before: float
    is_rejoining: bool


def _approach(record: Record, seat: int, time: float) -> Approach:
    track, car = record.track_map, record.cars[seat]
    assert track
    end = max(1, int(np.searchsorted(record.clock[: len(car.states)], time)))
    start = min(end - 1, int(np.searchsorted(record.clock, time - LOOK_BACK)))
    states = Telemetry(car.states[start:end].astype(float))
    half_width = track.at("width", states.from_start) / 2
    across = states.track_pos * half_width
    along = np.unwrap(states.from_start, period=track.length)
    beyond_the_edge = np.abs(across) - half_width
    comes_back = beyond_the_edge.max() > max(CAR_WIDTH / 2, beyond_the_edge[-1] + LEAST_MOVE)
    wrong_way = along.max() - along[-1] > LEAST_MOVE
    place, lap = float(states.from_start[-1]), int(states.laps[-1]) + 1
    return Approach(lap, place, float(across[-1]), float(across[0]), bool(comes_back or wrong_way))


def _move_towards(car: Approach, other: Approach) -> float:
    """Metres, from the side of the other car on which it was before."""
    return (car.across - car.across_before) * float(np.sign(other.across_before - car.across_before))


def manner_of(one: Approach, other: Approach, lap_length: float) -> tuple[str, bool]:
    """The kind of contact, and whether it was the first of the two that hit the second."""
    if one.is_rejoining != other.is_rejoining:
        return "rejoining", one.is_rejoining
    lead = (one.place - other.place + lap_length / 2) % lap_length - lap_length / 2
    if abs(lead) < NOSE_TO_TAIL:
        side = float(np.sign(other.across - one.across))
        return "side by side", side * (one.across - one.across_before + other.across - other.across_before) > 0
    ahead, behind = (one, other) if lead > 0 else (other, one)
    on_another_line = abs(ahead.across_before - behind.across_before) > CAR_WIDTH
    if on_another_line and _move_towards(ahead, behind) > max(LEAST_MOVE, _move_towards(behind, ahead)):
        return "cutting across", lead > 0
    return "from behind", lead < 0


def with_manner(record: Record, contact: Event) -> Event:
    """The car that hit the other comes first."""
    assert record.track_map
    approaches = [_approach(record, seat, contact.time) for seat in contact.cars]
    manner, in_order = manner_of(approaches[0], approaches[1], record.track_map.length)
    order = slice(None, None, 1 if in_order else -1)
    first = approaches[order][0]
    details = contact.details | {"manner": manner, "damages": contact.details["damages"][order]}
    return replace(contact, lap=first.lap, place=round(first.place, 1), cars=contact.cars[order], details=details)
