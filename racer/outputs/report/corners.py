"""A lap, corner by corner."""

from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from racer.outputs.report.laps import DrivenLap, time_gained
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import BRAKE

WIDEST_RADIUS = 500.0  # metres; a gentler bend counts as straight
LEAST_TURN = np.radians(15)
SHORTEST_STRAIGHT = 25.0  # metres; bends to the same side that are nearer than this are one corner
LEAST_BRAKING = 0.1  # of the pedal


class Corner(NamedTuple):
    start: float  # metres from the line
    end: float
    turn: float  # radians to the left


class Passage(NamedTuple):
    """Of one lap through one corner."""

    braking_point: float | None  # metres from the line
    lowest_speed: float  # km/h, like the next
    exit_speed: float


class CornerRow(NamedTuple):
    corner: Corner
    own: Passage
    reference: Passage | None
    gained: float | None  # seconds, from before its braking to before the next corner's


def corners_of(track: TrackMap) -> list[Corner]:
    places = track.distances
    curvature = (track.at("heading", places + 5) - track.at("heading", places - 5)) / 10
    sides = np.sign(curvature) * (np.abs(curvature) > 1 / WIDEST_RADIUS)
    bends: list[tuple[float, float, float]] = []  # side, start and end
    for side, samples in groupby(zip(sides, places, strict=True), key=lambda sample: sample[0]):
        along = [float(place) for _, place in samples]
        if side and bends and bends[-1][0] == side and along[0] - bends[-1][2] < SHORTEST_STRAIGHT:
            bends[-1] = (side, bends[-1][1], along[-1])
        elif side:
            bends.append((side, along[0], along[-1]))
    corners = [
        Corner(start, end, float(np.diff(track.at("heading", np.array([start, end])))[0])) for _, start, end in bends
    ]
    return [corner for corner in corners if abs(corner.turn) > LEAST_TURN]


def _quickest_between(lap: DrivenLap, start: float, end: float) -> float:
    places = np.linspace(start, end, 200)
    return float(places[np.interp(places, lap.distance, lap.states.speed_x).argmax()])


def _passage(lap: DrivenLap, corner: Corner, start: float, end: float) -> Passage:
    """`start` and `end` are those of the corner's share of the lap."""
    ticks = (lap.distance >= start) & (lap.distance <= min(end, corner.end))
    braking = lap.distance[ticks & (lap.controls[:, BRAKE] > LEAST_BRAKING)]
    inside = lap.states.speed_x[(lap.distance >= corner.start) & (lap.distance <= corner.end)]
    exit_speed = lap.speed_at(corner.end)
    return Passage(float(braking[0]) if len(braking) else None, float(inside.min(initial=exit_speed)), exit_speed)


def corner_rows(track: TrackMap, lap: DrivenLap, reference: DrivenLap | None) -> list[CornerRow]:
    """The corners share out the whole lap, so their gains add up to the difference of the lap times."""
    laps = [lap, reference] if reference else [lap]
    reached = min(track.length if own.time else own.distance[-1] for own in laps)
    corners = [corner for corner in corners_of(track) if corner.end <= reached]
    if not corners:
        return []
    # A corner's share begins where the earlier of the two laps stops gaining speed, which may be in the last corner.
    borders = [
        min(_quickest_between(own, (last.start + last.end) / 2, coming.start) for own in laps)
        for last, coming in pairwise(corners)
    ]
    gains = (
        np.diff(time_gained(lap, reference, np.array([*borders, reached])), prepend=0).tolist() if reference else None
    )
    return [
        CornerRow(
            corner,
            _passage(lap, corner, *share),
            _passage(reference, corner, *share) if reference else None,
            gains[index] if gains else None,
        )
        for index, (corner, share) in enumerate(zip(corners, pairwise([0, *borders, reached]), strict=True))
    ]
