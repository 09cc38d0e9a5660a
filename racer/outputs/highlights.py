"""Chooses the parts of a race that a film shows: a stretch of time, or the followed car's highlights."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from racer.records.record import Event, Record
from sim_bridge.arrays import Array
from sim_bridge.errors import require

RESULT_SECONDS = 3  # for which a film ends on the result
RESULT_SHARE = 0.2  # of the highlights, at most
SHORTEST_HIGHLIGHTS = 5.0  # seconds
CLIP_SECONDS = (6.0, 5.0, 4.0, 3.0, 2.5, 2.0)  # of film, for one moment; the longest with which all fit is taken
LEAD_IN = 0.55  # the share of a clip that comes before its moment
GRAVEST = ("retirement", "spin")  # the other incidents rank by their damage


class Cut(NamedTuple):
    parts: tuple[range, ...]  # of frames, which are numbered from the green light; none is the whole race
    result_frames: int
    captions: tuple[tuple[float, str], ...] = ()  # with their times


def whole_race(rate: float) -> Cut:
    return Cut((), round(RESULT_SECONDS * rate))


def _flag_time(record: Record) -> float:
    ended_at = record.followed.ended_at
    return float(record.clock[len(record.followed.states) - 1]) if ended_at is None else ended_at


def _frame_count(record: Record, period: float) -> int:
    """The last is the one at the followed car's flag."""
    return max(0, math.ceil(_flag_time(record) / period)) + 1


def stretch(record: Record, start: float, end: float | None, rate: float, speed: float) -> Cut:
    """It ends on the result only if it reaches the flag."""
    flag, period = _flag_time(record), speed / rate
    require(start < flag, "--from", start, f"before {flag:.1f} s, when the race of {record.followed.name} ended")
    first = math.ceil(round(start / period, 6))
    if end is None or end >= flag:
        return whole_race(rate)._replace(parts=(range(first, _frame_count(record, period)),))
    return Cut((range(first, max(first + 1, math.ceil(round(end / period, 6)))),), 0)


def _moments(record: Record) -> list[Event]:
    """Passes and incidents in turn, so that a short film has both. Its own passes and its worst incidents lead."""
    seat = record.followed_seat
    passes = sorted(record.events_of(seat, "pass"), key=lambda event: (event.cars[0] != seat, -event.time))
    incidents = sorted(
        [event for event in record.events_of(seat) if event.kind != "pass"],
        key=lambda event: (event.kind not in GRAVEST, -event.details.get("damage", 0)),
    )
    return [event for event in chain.from_iterable(zip_longest(passes, incidents)) if event]


def _caption(record: Record, event: Event) -> str:
    first, *other = (record.names[seat].removeprefix("robot:") for seat in event.cars)
    if event.kind == "pass":
        return f"{first} passes {other[0]}"
    if other:
        return f"{first} hits {other[0]}, {event.details.get('manner', 'contact')}"
    if event.kind in ("wall", "ground"):
        return f"{first} hits the {event.kind}"
    return f"{event.kind.capitalize()}: {event.details.get('cause', first)}"


def _shown(clips: Iterable[range], frames: int) -> Array:
    shown = np.zeros(frames, bool)
    for clip in clips:
        shown[max(0, clip.start) : clip.stop] = True
    return shown


def _fitting(moments: Sequence[int], length: int, frames: int, budget: int) -> tuple[Array, bool]:
    """Which frames show the start, the finish and as many of the moments as fit, and whether all did."""
    shown, all_fit = _shown([range(length), range(frames - length, frames)], frames), True
    for moment in moments:
        first = moment - int(LEAD_IN * length)
        more = shown | _shown([range(first, first + length)], frames)
        if more.sum() <= budget:
            shown = more
        else:
            all_fit = False
    return shown, all_fit


def highlights(record: Record, seconds: float, rate: float, speed: float) -> Cut:
    """The film lasts at most that long, with its result."""
    period, events = speed / rate, _moments(record)
    result_frames = round(min(RESULT_SECONDS, RESULT_SHARE * seconds) * rate)
    frames, budget = _frame_count(record, period), math.floor(seconds * rate) - result_frames
    moments = [round(event.time / period) for event in events]
    shown = np.ones(frames, bool)
    for clip_seconds in CLIP_SECONDS if frames > budget else ():
        shown, all_fit = _fitting(moments, min(round(clip_seconds * rate), budget // 2), frames, budget)
        if all_fit:
            break
    edges = np.flatnonzero(np.diff(shown, prepend=False, append=False)).tolist()
    seen = [event for event, moment in zip(events, moments, strict=True) if shown[np.clip(moment, 0, frames - 1)]]
    captions = tuple((event.time, _caption(record, event)) for event in seen)
    return Cut(tuple(map(range, edges[::2], edges[1::2])), result_frames, captions)
