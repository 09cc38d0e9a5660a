"""The sections about one race, in their order: its result, its course, and one lap against a reference's."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from markupsafe import Markup

from racer.outputs.report.course import courses_of, positions_section, replay_section
from racer.outputs.report.laps import DrivenLap, lap_of
from racer.outputs.report.markup import PARTS, Section, driver_label, section, table
from racer.outputs.report.races import SAME_LENGTH, RaceData
from racer.outputs.report.telemetry import corner_section, telemetry_section
from racer.records.record import CarRecord, Record
from racer.records.standings import gap_text, standings
from sim_bridge.errors import RacerError

ROBOTS_IN_PRACTICE = (
    "The best robot's lap in racer evaluate and in the learning curves may be quicker. It comes from a practice "
    "session, in which some robots learn as they drive."
)


def _result_table(record: Record, colours: Mapping[str, str]) -> Markup:
    """Columns that tell nothing are left out, so that more fits a phone."""
    seats, results = record.result_order, standings(record)
    rows, cars = [results[seat] for seat in seats], [record.cars[seat] for seat in seats]
    passes = Counter(event.cars[0] for event in record.events if event.kind == "pass")
    columns: dict[str, list[Any]] = {
        "": [car.position for car in cars],
        "Driver": [driver_label(car.name, colours[car.name]) for car in cars],
        "Time (s)": [
            (gap_text(row, len(cars[0].laps)) or row["time"]) if car.finished else car.outcome
            for row, car in zip(rows, cars, strict=True)
        ],
        "Penalty (s)": [car.penalty or None for car in cars],
        "Grid": [f"P{seat + 1}" for seat in seats],
        "Passes": [passes[seat] for seat in seats],
        "Contacts": [row["contacts"] for row in rows],
        "Damage": [car.damage for car in cars],
        "Car": [car.car for car in cars],
    }
    if len(set(columns["Car"])) == 1:
        del columns["Car"]
    if not any(columns["Penalty (s)"]):
        del columns["Penalty (s)"]
    return table(list(columns), zip(*columns.values(), strict=True), "result")


def _laps_row(car: CarRecord, colours: Mapping[str, str], remark: str = "") -> list[object]:
    times = " ".join(f"{lap.time:.3f}{' (void)' * (lap.valid is False)}" for lap in car.laps)
    return [
        driver_label(car.name, colours[car.name]) + remark,
        car.best_lap,
        times or None,
        f"{car.top_speed:.0f}",
        car.damage,
    ]


def _result_section(race: RaceData, reference: RaceData | None, colours: Mapping[str, str]) -> Section:
    record, parts = race.record, []
    has_standings = record.judged and len(record.cars) > 1
    if has_standings:
        parts.append(_result_table(record, colours))
    cars = [record.cars[seat] for seat in record.result_order] if has_standings else [race.result]
    rows = [_laps_row(car, colours) for car in cars]
    apart = [reference] if reference and not reference.is_part_of(race) else []
    rows += [_laps_row(own.result, colours, f" ({own.setting_beside(race)})") for own in apart]
    parts.append(table(["Driver", "Best lap (s)", "Laps from rest", "Top speed (km/h)", "Damage"], rows, "laps"))
    parts += [
        PARTS.paragraph(f"{own.name} is read from its telemetry alone, so whether its laps were valid is unknown.")
        for own in (race, *apart)
        if not own.record.judged
    ]
    parts += [
        PARTS.paragraph(f"{own.name} drove a race here. {ROBOTS_IN_PRACTICE}")
        for own in apart
        if own.name.startswith("robot:")
    ]
    note = f"On {race.title}, in {' and '.join(sorted({car.car for car in cars}))}."
    if has_standings:
        note += " Positions and times include the penalties."
    else:
        note += f" Outcome: {race.result.outcome}."
        note += f" Time penalty {race.result.penalty:.3f} s." if race.result.penalty else ""
    return section("Result", note, *parts)


def _compared_laps(race: RaceData, reference: RaceData | None, number: int) -> list[DrivenLap]:
    """A lap from rest is set against a lap from rest."""
    lap = lap_of(race, number, race.setting_beside(race))
    if not reference:
        return [lap]
    if abs(reference.track.length - race.track.length) > SAME_LENGTH:
        raise RacerError(
            f"{reference.name} is a race on {reference.title}, so it cannot be set against one on {race.title}."
        )
    same_number = lap.number == 1 or 0 < number <= len(reference.result.laps)
    return [lap, lap_of(reference, lap.number if same_number else 0, reference.setting_beside(race))]


def race_sections(
    race: RaceData, reference: RaceData | None, lap_number: int, colours: Mapping[str, str]
) -> Iterator[Section | None]:
    laps, courses = _compared_laps(race, reference, lap_number), courses_of(race)
    by_seat = [colours[name] for name in race.record.names]
    yield _result_section(race, reference, colours)
    yield positions_section(race, courses, by_seat)
    yield replay_section(race, courses, by_seat)
    yield telemetry_section(race.track, laps, colours)
    yield corner_section(race.track, laps[0], laps[1] if reference else None)
