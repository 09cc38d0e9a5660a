"""The sections about one lap against another: their traces and lines, and the corners."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from racer.outputs.report.charts import GREY, MARGIN, MOST_POINTS, axis, numbers
from racer.outputs.report.corners import HELD, CornerRow, corner_table, corners_of
from racer.outputs.report.laps import DrivenLap, time_gained
from racer.outputs.report.markup import Chart, Section, section, table
from racer.outputs.report.pages import render
from sim_bridge.arrays import Array
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import ACCEL, BRAKE, STEER

GAINED = "Gained (s)"
PANEL_HEIGHTS = {"km/h": 2.6, GAINED: 1.6, "trackPos": 1.4, "Steering": 1.3, "Throttle": 1, "Brake": 1, "Gear": 1}
Look = dict[str, Any]  # of a lap's line


def _places(lap: DrivenLap) -> Array:
    """All traces share these distances, so that one index serves them all."""
    start, end = lap.distance[0], lap.length if lap.time else lap.distance[-1]
    return np.linspace(start, max(end, start + 1), int(np.clip(end - start, 2, MOST_POINTS)))


def _sampled(lap: DrivenLap, values: Array, places: Array) -> list[float | None]:
    return numbers(np.interp(places, lap.distance, values, right=None if lap.time else np.nan))


def _channels(lap: DrivenLap) -> dict[str, Array]:
    steer, accel, brake = lap.controls[:, [STEER, ACCEL, BRAKE]].T
    driving = {"Steering": steer.clip(-1, 1), "Throttle": accel.clip(0, 1), "Brake": brake.clip(0, 1)}
    return {"km/h": lap.states.speed_x, "trackPos": lap.states.track_pos, **driving, "Gear": lap.states.gear}


def _corner_bands(track: TrackMap) -> list[dict[str, Any]]:
    band = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    band |= {"fillcolor": "rgba(138, 145, 156, 0.13)", "line": {"width": 0}}
    label = {"textposition": "top center", "font": {"size": 11, "color": GREY}}
    return [
        band | {"x0": start, "x1": end, "label": label | {"text": str(number)}}
        for number, corner in enumerate(corners_of(track), 1)
        for start, end in ((corner.start, min(corner.end, track.length)), (0, corner.end - track.length))
        if end > start
    ]


def _traces(track: TrackMap, laps: Sequence[DrivenLap], looks: Sequence[Look]) -> Chart:
    places = _places(laps[0])
    heights = {name: height for name, height in PANEL_HEIGHTS.items() if name != GAINED or len(laps) > 1}
    tops = (1 - np.cumsum([0, *heights.values()]) / sum(heights.values())).tolist()
    axes = {name: f"y{number if number > 1 else ''}" for number, name in enumerate(heights, 1)}
    layout: dict[str, Any] = {"height": 820, "margin": MARGIN, "showlegend": False, "shapes": _corner_bands(track)}
    layout |= {"hovermode": "x", "hoversubplots": "axis"}
    layout["grid"] = {"rows": len(heights), "columns": 1, "pattern": "coupled"}
    spikes = {"showspikes": True, "spikemode": "across", "spikethickness": 1}
    layout["xaxis"] = axis("Metres from the line", **spikes, hoverformat=".0f", anchor=axes["Gear"], showgrid=False)
    for index, name in enumerate(heights):
        domain = [max(0.0, tops[index + 1]), tops[index] - 0.02]
        layout[axes[name].replace("y", "yaxis")] = axis(name, domain=domain, fixedrange=True)
    layout[axes["Gear"].replace("y", "yaxis")] |= {"dtick": 2, "rangemode": "tozero"}
    line = {"x0": places[0], "dx": places[1] - places[0], "mode": "lines", "hovertemplate": "%{y:.2f}<extra></extra>"}
    data = []
    for lap, look in zip(laps, looks, strict=True):
        stroke = {"color": look["colour"], "width": 1.3, "dash": "dot" if look["dashed"] else "solid"}
        for name, values in _channels(lap).items():
            data.append(line | {"y": _sampled(lap, values, places), "yaxis": axes[name], "line": stroke})
    if len(laps) > 1:
        gained = {"y": numbers(time_gained(laps[0], laps[1], places)), "yaxis": axes[GAINED]}
        data.append(line | gained | {"fill": "tozeroy", "line": {"color": GREY, "width": 1.3}})
    return {"data": data, "layout": layout}


def _described(lap: DrivenLap) -> str:
    time = f"{lap.time:.3f} s" if lap.time else "not completed"
    return f"{lap.name}'s lap {lap.number} ({time}{', from rest' * (lap.number == 1)}, {lap.setting})"


def telemetry_section(track: TrackMap, laps: Sequence[DrivenLap], colours: Mapping[str, str]) -> Section:
    """A driver that is set against itself keeps its colour, and its second lap is dashed."""
    looks = [{"colour": colours[lap.name], "dashed": lap is not laps[0] and lap.name == laps[0].name} for lap in laps]
    lines = [
        look | {"trackPos": _sampled(lap, lap.states.track_pos, _places(laps[0]))}
        for lap, look in zip(laps, looks, strict=True)
    ]
    entries = [(f"{lap.name}, lap {lap.number}, {lap.setting}", colours[lap.name]) for lap in laps]
    html = render("telemetry.html", labels=map(_described, laps), entries=entries)
    return Section(html, {"traces": _traces(track, laps, looks)}, {"telemetry": lines})


def _corner_cells(row: CornerRow, lap_length: float) -> list[object]:
    corner = row.corner
    cells: list[object] = [row.number, f"{'left' if corner.turn > 0 else 'right'} {np.degrees(abs(corner.turn)):.0f}°"]
    cells.append(f"{corner.start:.0f} to {corner.end % lap_length:.0f}")
    for figures in zip(row.own, *([row.reference] if row.reference else []), strict=True):
        own, *reference = (f"{own:.0f}" if isinstance(own, float) else own or "–" for own in figures)
        cells.append(f"{own} ({reference[0]})" if reference else own)
    return cells if row.gained is None else [*cells, f"{row.gained:+.3f}"]


def corner_section(track: TrackMap, lap: DrivenLap, reference: DrivenLap | None) -> Section | None:
    rows, opening = corner_table(track, lap, reference)
    if not rows:
        return None
    headings = ["Corner", "Turn", "Metres", "Braking point (m)", "Lowest speed (km/h)", "Exit speed (km/h)"]
    cells, note = [_corner_cells(row, track.length) for row in rows], ""
    if reference:
        headings.append("Time gained (s)")
        if opening is not None:
            cells.insert(0, ["Line", "straight", *[""] * 4, f"{opening:+.3f}"])
        cells.append(["All", *[""] * 5, f"{sum(row.gained or 0 for row in rows) + (opening or 0):+.3f}"])
        note = (
            f"In brackets: {reference.name}, {reference.setting}. A corner's time runs from where the cars slow for it "
            "to where they slow for the next. The time lost in a spin counts for the corner where it began."
        )
    if any(passage and passage.braking_point == HELD for row in rows for passage in (row.own, row.reference)):
        note += f" The braking point is “{HELD}” where the car has been braking since the corner before."
    return section("Corners", note, table(headings, cells, "corners"))
