"""The sections about one race: its laps, its order, one lap against a reference's, the corners and the incidents."""

from collections.abc import Iterator, Sequence

import numpy as np

from racer.outputs.report import charts
from racer.outputs.report.corners import CornerRow, corner_rows
from racer.outputs.report.incidents import Incident, incidents_of
from racer.outputs.report.laps import DrivenLap, lap_of
from racer.outputs.report.markup import heading, paragraph, table
from racer.outputs.report.races import SAME_LENGTH, RaceData
from racer.records.standings import gap_text, standings
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError
from sim_bridge.scr.telemetry import Telemetry


def _laps_table(races: Sequence[RaceData]) -> str:
    rows = []
    for race in races:
        result = race.result
        times = " ".join(f"{lap.time:.3f}{' (void)' * (lap.valid is False)}" for lap in result.laps)
        rows.append((race.name, result.best_lap, times, f"{result.top_speed:.0f}", result.damage))
    caveats = [
        f"{race.name} is read from its telemetry alone, so whether its laps were valid is unknown."
        for race in races
        if not race.record.judged
    ]
    headings = ["Driver", "Best lap (s)", "Laps from rest", "Top speed (km/h)", "Damage"]
    return table(headings, rows, "laps") + "".join(map(paragraph, caveats))


def _order_by_lap(race: RaceData) -> tuple[list[Array], list[Array]]:
    """Each car's position at the end of each of its laps, and its seconds behind the leader."""
    clocks = np.full((len(race.record.cars), max(len(result.laps) for result in race.record.cars)), np.inf)
    for row, result in zip(clocks, race.record.cars, strict=True):
        row[: len(result.laps)] = np.cumsum([lap.time for lap in result.laps])
    positions, behind = clocks.argsort(0).argsort(0) + 1, clocks - clocks.min(0)
    counts = list(enumerate(len(result.laps) for result in race.record.cars))
    return [positions[car, :laps] for car, laps in counts], [behind[car, :laps] for car, laps in counts]


def _race_section(race: RaceData, positions: list[Array], behind: list[Array]) -> str:
    results, laps = standings(race.record), max(map(len, positions))
    rows = []
    for place in np.argsort([row["position"] for row in results]).tolist():
        row, by_lap = results[place], zip(positions[place], behind[place], strict=True)
        cells = [f"P{position} +{seconds:.2f}" if position > 1 else "P1" for position, seconds in by_lap]
        ending = (gap_text(row, laps) or row["time"]) if row["outcome"] == "finished" else row["outcome"]
        rows.append([row["position"], race.names[place], ending, row["damage"], f"P{place + 1}", *cells])
    headings = ["Place", "Driver", "Time", "Damage", "Grid", *(f"Lap {lap + 1}" for lap in range(laps))]
    note = "Positions and seconds behind the leader at the line. The place and the time include the penalties."
    return heading("The race", note) + table(headings, rows, "race")


def _position_section(race: RaceData) -> str:
    """Telemetry tells the followed car's place alone."""
    states = Telemetry(race.result.states)
    positions = states.position[1:][np.diff(states.laps) > 0]
    if not (race.states.position > 1).any() or not len(positions):
        return ""
    cells = [f"P{position:.0f}" for position in (race.states.position[0], *positions)]
    return heading("The race") + table(["Grid", *(f"Lap {lap + 1}" for lap in range(len(positions)))], [cells])


def _corner_cells(number: int, row: CornerRow) -> list[object]:
    corner = row.corner
    cells: list[object] = [number, f"{'left' if corner.turn > 0 else 'right'} {np.degrees(abs(corner.turn)):.0f}°"]
    cells.append(f"{corner.start:.0f} to {corner.end:.0f}")
    for figures in zip(row.own, *([row.reference] if row.reference else []), strict=True):
        own, *reference = ("–" if figure is None else f"{figure:.0f}" for figure in figures)
        cells.append(f"{own} ({reference[0]})" if reference else own)
    return cells if row.gained is None else [*cells, f"{row.gained:+.3f}"]


def _corner_section(race: RaceData, lap: DrivenLap, reference: DrivenLap | None) -> str:
    if not (rows := corner_rows(race.track, lap, reference)):
        return ""
    headings = ["Corner", "Turn", "Metres", "Braking point (m)", "Lowest speed (km/h)", "Exit speed (km/h)"]
    cells, note = [_corner_cells(number, row) for number, row in enumerate(rows, 1)], ""
    if reference:
        headings.append("Time gained (s)")
        cells.append(["All", *[""] * 5, f"{sum(row.gained or 0 for row in rows):+.3f}"])
        note = f"In brackets: {reference.name}. A corner's time runs from before its braking to before the next one's."
    return heading("Corners", note) + table(headings, cells, "corners")


def _incident_section(race: RaceData, incidents: Sequence[Incident]) -> str:
    if not incidents:
        return heading("Incidents", f"{race.name} had no void lap, contact, spin or recovery.")
    rows = [(own.lap, f"{own.from_start:.0f}", own.kind, own.cause) for own in incidents]
    note = f"Of {race.name}, in the whole race. The map marks them."
    return heading("Incidents", note) + table(["Lap", "Metres", "What", "Cause"], rows, "incidents")


def _described(lap: DrivenLap) -> str:
    time = f"{lap.time:.3f} s" if lap.time else "not completed"
    return f"{lap.name}'s lap {lap.number}{', from rest' * (lap.number == 1)} ({time})"


def _compared_laps(race: RaceData, reference: RaceData | None, number: int) -> list[DrivenLap]:
    """A lap from rest is set against a lap from rest."""
    lap = lap_of(race, number)
    if not reference:
        return [lap]
    if abs(reference.track.length - race.track.length) > SAME_LENGTH:
        raise RacerError(
            f"{reference.name} is a race on {reference.title}, so it cannot be set against one on {race.title}."
        )
    same_number = lap.number == 1 or 0 < number <= len(reference.result.laps)
    return [lap, lap_of(reference, lap.number if same_number else 0)]


def race_sections(race: RaceData, reference: RaceData | None, lap_number: int) -> Iterator[str]:
    laps, incidents = _compared_laps(race, reference, lap_number), incidents_of(race)
    drawn = {"traces": charts.traces(race.track, laps), "map": charts.lines_on_map(race.track, laps, incidents)}
    yield heading(f"Race on {race.title} in {race.result.car}") + _laps_table(
        [race, reference] if reference else [race]
    )
    if len(race.record.cars) == 1 or not race.record.judged:
        yield _position_section(race)
    elif any(result.laps for result in race.record.cars):
        positions, behind = _order_by_lap(race)
        yield _race_section(race, positions, behind)
        if max(map(len, behind)) > 1:
            drawn["gaps"] = charts.gaps(race.names, behind, race.record.followed_seat)
            yield '<div id="gaps"></div>'
    advice = "Hover to find a place on the map, drag to zoom, and double-click to zoom out."
    yield heading("Telemetry", f"{' against '.join(map(_described, laps))}. {advice}")
    yield '<div class="linked"><div id="traces"></div><div id="map"></div></div>'
    yield _corner_section(race, laps[0], laps[1] if reference else None)
    yield _incident_section(race, incidents)
    yield charts.scripts(drawn, len(laps))
