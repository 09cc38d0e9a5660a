"""The sections about the course of a race: the positions and gaps all through, and the replay with its events."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from racer.outputs.report import charts
from racer.outputs.report.corners import corners_of
from racer.outputs.report.incidents import BUMP_DAMAGE, incidents_of, is_a_bump
from racer.outputs.report.markup import PARTS, Section, driver_label, section, table
from racer.outputs.report.pages import render
from racer.outputs.report.races import RaceData
from racer.records.contacts import RULE
from racer.records.record import Event, Record
from sim_bridge.arrays import Array
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.torcs.results import RETIREMENTS

REPLAY_PERIOD = 0.1  # seconds between a replay's samples, if the race is short enough
GAP_POINTS = 600


class Course(NamedTuple):
    """One car's race, tick by tick."""

    seat: int
    time: Array
    progress: Array  # metres; negative on the grid
    track_pos: Array
    position: Array


def courses_of(race: RaceData) -> list[Course]:
    """Of the cars whose telemetry is known."""
    courses, length = [], race.track.length
    for seat, car in enumerate(race.record.cars):
        ticks = race.record.racing_ticks(seat)
        if len(states := car.states[ticks]):
            own = Telemetry(states)
            progress = np.unwrap(own.from_start.astype(float), period=length)
            progress -= length * (progress[0] > length / 2)
            courses.append(Course(seat, race.record.clock[ticks], progress, own.track_pos, own.position))
    return courses


def _position_changes(course: Course) -> list[tuple[float, int]]:
    """Times and positions, from the grid on."""
    position = np.nan_to_num(course.position, nan=1).astype(int).tolist()
    ticks = 1 + np.flatnonzero(np.diff(position))
    return [(0.0, position[0]), *((round(float(course.time[tick]), 2), position[tick]) for tick in ticks)]


def _positions_lost(retired: Course, courses: Sequence[Course]) -> list[tuple[float, int]]:
    """Its telemetry has ended, but it drops behind each car that gets further."""
    beyond = (own.time[own.progress > retired.progress[-1]] for own in courses if own is not retired)
    arrivals = sorted(round(float(times[0]), 2) for times in beyond if len(times))
    return [(time, position) for position, time in enumerate(arrivals, 2) if time > retired.time[-1]]


def _position_of_pass(record: Record, event: Event) -> int:
    return int(min(Telemetry(record.state_at(seat, event.time)).position for seat in event.cars))


def _gaps(courses: Sequence[Course]) -> list[tuple[Array, Array]]:
    """For each car, times and how long before each of them the first car had been at the same place."""
    furthest = [np.maximum.accumulate(own.progress) for own in courses]
    gaps = []
    for course, reached in zip(courses, furthest, strict=True):
        ticks = np.flatnonzero(reached >= 0)[:: 1 + len(reached) // GAP_POINTS]
        arrivals = [
            np.append(other.time, np.inf)[np.searchsorted(others, reached[ticks])]
            for other, others in zip(courses, furthest, strict=True)
        ]
        gaps.append((course.time[ticks], course.time[ticks] - np.min(arrivals, axis=0)))
    return gaps


def _by_lap(race: RaceData, colours: Sequence[str]) -> list[list[object]]:
    """Each car's position at the end of each of its laps, and its seconds behind the leader."""
    cars = race.record.cars
    clocks = np.full((len(cars), max(len(car.laps) for car in cars)), np.inf)
    for row, car in zip(clocks, cars, strict=True):
        row[: len(car.laps)] = np.cumsum([lap.time for lap in car.laps])
    positions, behind = clocks.argsort(0).argsort(0) + 1, clocks - clocks.min(0)
    rows: list[list[object]] = []
    for seat in race.record.result_order:
        laps = list(zip(positions[seat], behind[seat], strict=True))[: len(cars[seat].laps)]
        cells = [f"P{position} +{seconds:.2f}" if position > 1 else "P1" for position, seconds in laps]
        rows.append([driver_label(cars[seat].name, colours[seat]), *cells])
    return rows


def _lap_marks(record: Record) -> list[dict[str, Any]]:
    """Where the winner began each lap. A long race has fewer."""
    starts = np.cumsum([0, *(lap.time for lap in record.cars[record.result_order[0]].laps[:-1])]).tolist()
    mark = {"type": "line", "yref": "paper", "y0": 0, "y1": 1.06, "layer": "below"}
    mark["line"] = {"color": charts.GREY, "width": 1, "dash": "dot"}
    label = {"textposition": "end", "textangle": 0, "xanchor": "left", "yanchor": "top", "font": {"size": 10}}
    return [
        mark | {"x0": start, "x1": start, "label": label | {"text": f"Lap {number}"}}
        for number, start in list(enumerate(starts, 1))[:: 1 + (len(starts) - 1) // 6]
    ]


def positions_section(race: RaceData, courses: Sequence[Course], colours: Sequence[str]) -> Section | None:
    record, last = race.record, int(max(np.nan_to_num(course.position).max() for course in courses))
    if last < 2:
        return None

    def line(seat: int, x: Array, y: Array, **style: Any) -> dict[str, Any]:
        width = 3.5 if seat == record.followed_seat else 2
        return charts.line(record.names[seat], colours[seat], x, y, width=width, **style)

    steps = []
    for course in courses:
        ending = (course.time[-1], course.position[-1])
        steps.append(line(course.seat, *np.array([*_position_changes(course), ending]).T, shape="hv"))
        if record.cars[course.seat].outcome in RETIREMENTS:
            sizes = [0] * (len(steps[-1]["x"]) - 1) + [12]
            steps[-1] |= {"mode": "lines+markers", "marker": {"symbol": "x", "size": sizes, "opacity": 1}}
    time = charts.axis("Seconds from the green light", showgrid=False, zeroline=False, rangemode="tozero")
    ranks = charts.axis("Position", range=[last + 0.4, 0.6], dtick=1 + last // 20, tickprefix="P", fixedrange=True)
    drawn = {"positions": charts.chart(steps, time, ranks, max(320, 18 * last))}
    parts = [PARTS.key((record.names[course.seat], colours[course.seat]) for course in courses)]
    if len(courses) > 1:
        gaps = [line(course.seat, *gap) for course, gap in zip(courses, _gaps(courses), strict=True)]
        behind = charts.axis("Seconds behind the leader", autorange="reversed")
        drawn["gaps"] = charts.chart(gaps, time, behind, max(320, 18 * last))
    if record.judged and (laps := max(len(car.laps) for car in record.cars)):
        headings = ["At the line", *(f"Lap {lap + 1}" for lap in range(laps))]
        parts.insert(0, table(headings, _by_lap(race, colours), "by-lap"))
    for own in drawn.values():
        own["layout"] |= {"shapes": _lap_marks(record), "margin": charts.MARGIN | {"t": 25}}
    return section(
        "Positions", "As on the road, without the time penalties. A cross is a retirement.", *parts, charts=drawn
    )


def _outline(track: TrackMap) -> dict[str, Any]:
    """For scripts/track.js, whose y runs down the page. A sign is a text, its place and its side of the road."""
    around = np.linspace(0, track.length, min(len(track.samples), charts.MOST_POINTS) + 1)
    edges = {name: track.locate(around, np.array(side)) for name, side in (("left", 1), ("right", -1))}
    signs = [
        (str(number), (corner.start + corner.end) / 2, -float(np.sign(corner.turn)))
        for number, corner in enumerate(corners_of(track), 1)
    ]
    drawn = {name: [charts.numbers(x, 1), charts.numbers(-y, 1)] for name, (x, y) in edges.items()}
    return drawn | {"length": track.length, "signs": [("Line", 0, -1), *signs]}


def _moving_car(
    record: Record, course: Course, courses: Sequence[Course], colour: str, period: float
) -> dict[str, Any]:
    car, times = record.cars[course.seat], np.arange(0, course.time[-1] + 2 * period, period)
    is_out = car.outcome in RETIREMENTS
    return {
        "seat": course.seat,
        "name": car.name,
        "colour": colour,
        "places": charts.numbers(np.interp(times, course.time, course.progress), 1),
        "trackPos": charts.numbers(np.interp(times, course.time, course.track_pos), 2),
        "positions": _position_changes(course) + (_positions_lost(course, courses) if is_out else []),
        "outAt": round(float(course.time[-1]), 2) if is_out else None,
    }


def replay_section(race: RaceData, courses: Sequence[Course], colours: Sequence[str]) -> Section:
    record, incidents = race.record, incidents_of(race.record)
    duration = max(float(course.time[-1]) for course in courses)
    period = max(REPLAY_PERIOD, duration / charts.MOST_POINTS)
    html = render(
        "replay.html",
        names=record.names,
        colours=colours,
        seats=[course.seat for course in courses],
        duration=np.ceil(10 * duration) / 10,
        incidents=incidents,
        bumps=[event.details["damage"] for event in record.events if is_a_bump(event)],
        bump_damage=BUMP_DAMAGE,
        has_recoveries=record.has_recoveries,
        rule=RULE if any(own.event.details.get("manner") for own in incidents) else "",
        passes=[(event, _position_of_pass(record, event)) for event in record.events if event.kind == "pass"],
    )
    replay = {
        "period": period,
        "cars": [_moving_car(record, course, courses, colours[course.seat], period) for course in courses],
        "incidents": [(own.event.place, round(own.track_pos, 2)) for own in incidents],
    }
    return Section(html, data={"track": _outline(race.track), "replay": replay})
