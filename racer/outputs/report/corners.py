"""A lap, corner by corner. The corners share out the lap: each runs from its braking to the next one's."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from racer.outputs.report.laps import DrivenLap, time_gained
from racer.records.events import spin_ticks
from sim_bridge.arrays import Array
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import BRAKE

WIDEST_RADIUS = 500.0  # metres; a gentler bend counts as straight
LEAST_TURN = np.radians(15)
SHORTEST_STRAIGHT = 25.0  # metres; bends to the same side that are nearer than this are one corner
LEAST_BRAKING = 0.1  # of the pedal
STEP = 1.0  # metres between the places at which speeds are compared
BLUR = 10.0  # metres over which the curvature is taken
PEDAL_PAUSE = 5.0  # metres; anti-lock braking lets go for less
HELD = "held"  # a braking point that lies in the corner before
Stretch = tuple[float, float]  # metres from the line


class Corner(NamedTuple):
    start: float  # metres from the line
    end: float  # more than the lap's length, if the corner lies across the line
    turn: float  # radians to the left


class Passage(NamedTuple):
    """Of one lap through one corner."""

    braking_point: float | str | None  # metres from the line, or HELD
    lowest_speed: float  # km/h, like the next
    exit_speed: float


class CornerRow(NamedTuple):
    number: int
    corner: Corner
    own: Passage
    reference: Passage | None
    gained: float | None  # seconds


class CornerTable(NamedTuple):
    rows: list[CornerRow]
    gained_from_the_line: float | None  # up to the first braking; None if there is no such straight


def corners_of(track: TrackMap) -> list[Corner]:
    places = track.distances
    curvature = (track.at("heading", places + BLUR / 2) - track.at("heading", places - BLUR / 2)) / BLUR
    sides = np.sign(curvature) * (np.abs(curvature) > 1 / WIDEST_RADIUS)
    bends: list[tuple[float, float, float]] = []  # side, start and end
    for side, samples in groupby(zip(sides, places, strict=True), key=lambda sample: sample[0]):
        along = [float(place) for _, place in samples]
        if side and bends and bends[-1][0] == side and along[0] - bends[-1][2] < SHORTEST_STRAIGHT:
            bends[-1] = (side, bends[-1][1], along[-1])
        elif side:
            bends.append((side, along[0], along[-1]))
    bends = [bend for bend in bends if bend[2] > BLUR and bend[1] < track.length - BLUR]  # or it only ends at the line
    if len(bends) > 1 and bends[0][0] == bends[-1][0] and bends[0][1] + track.length - bends[-1][2] < SHORTEST_STRAIGHT:
        bends = [*bends[1:-1], (*bends[-1][:2], bends[0][2] + track.length)]
    corners = [
        Corner(start, end, float(np.diff(track.at("heading", np.array([start, end])))[0])) for _, start, end in bends
    ]
    return [corner for corner in corners if abs(corner.turn) > LEAST_TURN]


def _spins(lap: DrivenLap) -> list[Stretch]:
    """Each from where the car was lost to where it was straight again."""
    return [(lap.distance[first], lap.distance[last] + STEP) for first, last in spin_ticks(lap.states.angle)]


def _slowing_point(lap: DrivenLap, straight: Stretch) -> float:
    """Where the lap begins to slow for the corner after this straight. Trouble on the way out of the corner before
    must not pass for that, so the search begins in the straight's second half, and goes back while speed rises."""
    start, end = straight
    places = np.linspace(start, end, 2 + int((end - start) / STEP))
    speeds, half = np.interp(places, lap.distance, lap.states.speed_x), len(places) // 2
    index = half + int(speeds[half:].argmax())
    while index and speeds[index - 1] > speeds[index]:
        index -= 1
    return float(places[index])


def _border(laps: Sequence[DrivenLap], straight: Stretch) -> float:
    """It lies on the straight between two corners, however short, unless that would cut a spin in two."""
    border = min(_slowing_point(lap, straight) for lap in laps)
    for start, end in sorted(spin for lap in laps for spin in _spins(lap)):
        if start < border < end:
            border = end
    return border


def _within(distance: Array, stretches: Sequence[Stretch]) -> Array:
    inside = np.zeros(len(distance), bool)
    for start, end in stretches:
        inside |= (distance >= start) & (distance <= end)
    return inside


def _braking_point(lap: DrivenLap, before: Corner, approach: Sequence[Stretch]) -> float | str | None:
    braking = lap.distance[lap.controls[:, BRAKE] > LEAST_BRAKING]
    for start, end in approach:
        if len(own := braking[_within(braking, [(start, end)])]):
            adjoins = abs(start - before.end) <= STEP and own[0] < start + PEDAL_PAUSE
            return HELD if adjoins and _within(braking, [(start - PEDAL_PAUSE, start)]).any() else float(own[0])
    return None


def _passage(lap: DrivenLap, before: Corner, corner: Corner, share: Sequence[Stretch]) -> Passage:
    """A corner across the line is the end of this lap and its beginning, unless the lap began on the grid."""
    bend = [(corner.start, corner.end)]
    if corner.end > lap.length and lap.number > 1:
        bend.append((0.0, corner.end - lap.length))
    approach = [(start, end if start > corner.end else min(end, corner.end)) for start, end in share]
    turning = _within(lap.distance, share) & _within(lap.distance, [*bend, *_spins(lap)])
    exit_speed = lap.speed_at(bend[-1][1])
    lowest_speed = max(0.0, float(lap.states.speed_x[turning].min(initial=exit_speed)))
    return Passage(_braking_point(lap, before, approach), lowest_speed, exit_speed)


def _shares(length: float, corners: Sequence[Corner], laps: Sequence[DrivenLap]) -> tuple[list[list[Stretch]], Stretch]:
    """Each corner's stretches of the lap, and the straight after the line, which is no corner's."""
    first, last = corners[0], corners[-1]
    overhang = max(0.0, last.end - length)
    straights = [(overhang, overhang), (overhang, first.start)]
    straights += [(one.end, two.start) for one, two in pairwise(corners)]
    borders = np.maximum.accumulate([*(_border(laps, straight) for straight in straights), length]).clip(max=length)
    opening, *stretches = pairwise(borders.tolist())
    shares: list[list[Stretch]] = [[stretch] for stretch in stretches]
    if overhang:
        shares[-1].append((0.0, opening[0]))
        return shares, opening
    if first.start < length - last.end and (braking := _border(laps, (last.end, length))) < length - STEP:
        shares[-1][0] = (shares[-1][0][0], braking)  # the braking for the first corner begins before the line
        shares[0].insert(0, (braking, length))
    return shares, (0.0, opening[1])


def corner_table(track: TrackMap, lap: DrivenLap, reference: DrivenLap | None) -> CornerTable:
    """Of the corners that both laps got through. The gains of whole laps add up to the difference of their times."""
    laps, corners = [lap, reference] if reference else [lap], corners_of(track)
    if not corners:
        return CornerTable([], None)
    reached = min(np.inf if own.time else own.distance[-1] for own in laps)
    shares, opening = _shares(track.length, corners, laps)

    def gained(share: Sequence[Stretch]) -> float | None:
        if not reference:
            return None
        places = np.minimum(share, reached)
        return float(np.diff(np.where(places > 0, time_gained(lap, reference, places), 0)).sum())

    rows = []
    for index, (corner, share) in enumerate(zip(corners, shares, strict=True)):
        if corner.end <= reached:
            own, *theirs = (_passage(each, corners[index - 1], corner, share) for each in laps)
            rows.append(CornerRow(index + 1, corner, own, theirs[0] if theirs else None, gained(share)))
    return CornerTable(rows, gained([opening]) if opening[1] > opening[0] else None)
