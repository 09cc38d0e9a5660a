"""What one control period brought between each car and the others, from where they truly are."""

from typing import NamedTuple

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.road.corridor import HALF_LENGTH, HALF_WIDTH
from sim_bridge.scr.sectors import SECTOR_BEARINGS
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.terms.step import Encounters

# A pass is the way from this far behind a car to this far ahead of it, in metres.
PASS_BEGINS, PASS_ENDS = 25.0, 15.0
LENGTHWISE_SHARE = 0.4  # a metre to the car in front counts as this much room to a car alongside
SAME_STRETCH = 30.0  # metres; a car further along the road may be on a bridge above


class Others(NamedTuple):
    """Other cars x cars."""

    along: Array  # metres ahead by the road, which is huge for one that is absent
    x: Array
    y: Array
    yaw: Array


def metres_passed(along_before: Array, along_after: Array) -> Array:
    gained = np.clip(along_before, -PASS_ENDS, PASS_BEGINS) - np.clip(along_after, -PASS_ENDS, PASS_BEGINS)
    half_a_lap_apart = np.abs(along_before - along_after) > PASS_BEGINS + PASS_ENDS  # where ahead turns into behind
    return (gained * ~half_a_lap_apart).sum(0)


def room_to(others: Others, x: Array, y: Array, yaw: Array) -> Array:
    """Metres between each car's box and the nearest other, by their separating axes. It is negative if they overlap."""
    east, north = others.x - x, others.y - y
    cosine, sine = np.abs(np.cos(others.yaw - yaw)), np.abs(np.sin(others.yaw - yaw))
    lengths, widths = HALF_LENGTH * (1 + cosine) + HALF_WIDTH * sine, HALF_WIDTH * (1 + cosine) + HALF_LENGTH * sine
    room = np.abs(others.along) - SAME_STRETCH
    for axis in (yaw, others.yaw):
        forward_east, forward_north = np.cos(axis), np.sin(axis)
        lengthwise = np.abs(east * forward_east + north * forward_north) - lengths
        sideways = np.abs(north * forward_east - east * forward_north) - widths
        room = np.maximum(room, np.maximum(LENGTHWISE_SHARE * lengthwise, sideways))
    return room.min(0)


class RealCars:
    """Follows the other cars of batch races."""

    def __init__(self, lap_lengths: Array) -> None:
        self._laps = lap_lengths
        self._along = np.zeros(0)

    def _others(self, state: Telemetry, poses: Array) -> Others:
        from_start, x, y, yaw, _ = poses.T
        return Others((from_start - state.from_start + self._laps / 2) % self._laps - self._laps / 2, x, y, yaw)

    def restart(self, state: Telemetry, poses: Array) -> None:
        self._along = self._others(state, poses).along

    def advance(self, state: Telemetry, poses: Array, contact: Array) -> Encounters:
        others = self._others(state, poses)
        passed, self._along = metres_passed(self._along, others.along), others.along
        return Encounters(passed, room_to(others, state.x, state.y, state.yaw), contact, np.zeros_like(contact))


def from_sensors(before: Telemetry, after: Telemetry) -> Encounters:
    """Over UDP only the place in the race, the sectors and the damage tell."""
    lengthwise = np.abs(after.opponents * np.cos(SECTOR_BEARINGS)) - 2 * HALF_LENGTH
    sideways = np.abs(after.opponents * np.sin(SECTOR_BEARINGS)) - 2 * HALF_WIDTH
    room = np.nan_to_num(np.maximum(LENGTHWISE_SHARE * lengthwise, sideways).min(1), nan=np.inf)
    passed = np.nan_to_num(before.position - after.position) * (PASS_BEGINS + PASS_ENDS)
    contact = (after.damage > before.damage) & (room < HALF_WIDTH)
    return Encounters(passed, room, contact, np.zeros_like(contact))
