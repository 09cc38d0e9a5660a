"""The charts that can be hovered and zoomed, as descriptions for Plotly. linking.js ties them together."""

import json
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from typing import Any

import numpy as np
from plotly.offline import get_plotlyjs

from racer.outputs.report.corners import corners_of
from racer.outputs.report.incidents import Incident
from racer.outputs.report.laps import DrivenLap, time_gained
from sim_bridge.arrays import Array
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import ACCEL, BRAKE, STEER

Chart = dict[str, Any]
COLOURS = ("#1565c0", "#ef6c00")  # of the lap and of its reference
MOST_POINTS = 5000  # per trace
PANEL_HEIGHTS = {"km/h": 2.6, "Gained (s)": 1.6, "trackPos": 1.4, "Steering": 1.3, "Throttle": 1, "Brake": 1, "Gear": 1}
LAYOUT = {"font": {"family": "system-ui, sans-serif"}, "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"}}


def _numbers(values: Array, digits: int = 3) -> list[float | None]:
    return [None if np.isnan(value) else value for value in np.round(values, digits).tolist()]


def _label(lap: DrivenLap) -> str:
    return escape(f"{lap.name}, lap {lap.number}")  # Plotly reads tags in its texts


def _places(lap: DrivenLap) -> Array:
    """All traces share these distances, so that one index serves them all."""
    start, end = lap.distance[0], lap.length if lap.time else lap.distance[-1]
    return np.linspace(start, end, int(np.clip(end - start, 2, MOST_POINTS)))


def _sampled(lap: DrivenLap, values: Array, places: Array) -> Array:
    return np.interp(places, lap.distance, values, right=None if lap.time else np.nan)


def _channels(lap: DrivenLap) -> dict[str, Array]:
    steer, accel, brake = lap.controls[:, [STEER, ACCEL, BRAKE]].T
    driving = {"Steering": steer.clip(-1, 1), "Throttle": accel.clip(0, 1), "Brake": brake.clip(0, 1)}
    return {"km/h": lap.states.speed_x, "trackPos": lap.states.track_pos, **driving, "Gear": lap.states.gear}


def traces(track: TrackMap, laps: Sequence[DrivenLap]) -> Chart:
    places = _places(laps[0])
    heights = {name: height for name, height in PANEL_HEIGHTS.items() if name != "Gained (s)" or len(laps) > 1}
    tops = 1 - np.cumsum([0, *heights.values()]) / sum(heights.values())
    axes = {name: f"y{number if number > 1 else ''}" for number, name in enumerate(heights, 1)}
    layout: dict[str, Any] = LAYOUT | {"height": 820, "margin": {"l": 55, "r": 10, "t": 50, "b": 45}}
    layout |= {
        "hovermode": "x",
        "hoversubplots": "axis",
        "grid": {"rows": len(heights), "columns": 1, "pattern": "coupled"},
    }
    layout["xaxis"] = {"title": {"text": "Metres from the line"}, "showspikes": True, "spikemode": "across"}
    layout["xaxis"] |= {
        "spikethickness": 1,
        "spikecolor": "#555",
        "hoverformat": ".0f",
        "anchor": axes["Gear"],
        "showgrid": False,
    }
    for index, name in enumerate(heights):
        domain = [max(0.0, tops[index + 1]), tops[index] - 0.02]
        layout[axes[name].replace("y", "yaxis")] = {"title": {"text": name}, "domain": domain, "fixedrange": True}
    band = {
        "type": "rect",
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "fillcolor": "#f1f1f1",
        "line": {"width": 0},
        "layer": "below",
    }
    label = {"textposition": "top center", "font": {"size": 11, "color": "#777"}}
    layout["shapes"] = [
        band | {"x0": corner.start, "x1": corner.end, "label": label | {"text": str(number)}}
        for number, corner in enumerate(corners_of(track), 1)
    ]
    line = {"x0": places[0], "dx": places[1] - places[0], "mode": "lines", "hovertemplate": "%{y:.2f}<extra></extra>"}
    data = []
    for index, lap in enumerate(laps):
        for name, values in _channels(lap).items():
            shown = {"name": _label(lap), "legendgroup": str(index), "showlegend": name == "km/h", "yaxis": axes[name]}
            data.append(
                line
                | shown
                | {"y": _numbers(_sampled(lap, values, places)), "line": {"color": COLOURS[index], "width": 1.3}}
            )
    if len(laps) > 1:
        gained = {
            "y": _numbers(time_gained(laps[0], laps[1], places)),
            "yaxis": axes["Gained (s)"],
            "showlegend": False,
        }
        data.append(line | gained | {"fill": "tozeroy", "line": {"color": "#2e7d32", "width": 1.3}})
    return {"data": data, "layout": layout}


def _points(track: TrackMap, places: Array, track_pos: Array) -> dict[str, Any]:
    x, y = track.locate(places, track_pos)
    return {"x": _numbers(x, 2), "y": _numbers(y, 2), "showlegend": False, "hoverinfo": "skip", "mode": "lines"}


def lines_on_map(track: TrackMap, laps: Sequence[DrivenLap], incidents: Sequence[Incident]) -> Chart:
    """The laps' lines come first, and the cursor last."""
    places, around, data = _places(laps[0]), np.append(track.distances, 0), []
    for lap, colour in zip(laps, COLOURS, strict=False):
        hover: dict[str, Any] = {
            "hoverinfo": None,
            "hovertemplate": "%{customdata:.0f} km/h<extra></extra>",
            "name": _label(lap),
        }
        hover["customdata"] = _numbers(_sampled(lap, lap.states.speed_x, places), 0)
        line = _points(track, places, _sampled(lap, lap.states.track_pos, places))
        data.append(line | hover | {"line": {"color": colour, "width": 1.6}})
    data += [_points(track, around, np.array(side)) | {"line": {"color": "#999", "width": 0.8}} for side in (-1, 1)]
    corners = corners_of(track)
    middles = np.array([0, *((corner.start + corner.end) / 2 for corner in corners)])
    outside = -np.sign([1, *(corner.turn for corner in corners)]) * (2 + track.length / 600)
    data.append(_points(track, middles, outside) | {"mode": "text", "text": ["start", *range(1, len(middles))]})
    stories = [escape(f"Lap {own.lap}: {own.kind}, {own.cause}") for own in incidents]
    marks = {"mode": "markers", "marker": {"symbol": "x", "color": "#c62828", "size": 9}, "hoverinfo": "text"}
    data.append(
        _points(track, np.array([own.from_start for own in incidents]), np.array(0)) | marks | {"text": stories}
    )
    cursor = {"mode": "markers", "marker": {"color": COLOURS, "size": 11, "line": {"color": "white", "width": 1}}}
    data.append({"x": [], "y": [], "showlegend": False, "hoverinfo": "skip"} | cursor)
    axes = {"xaxis": {"visible": False}, "yaxis": {"visible": False, "scaleanchor": "x"}}
    return {"data": data, "layout": LAYOUT | axes | {"height": 520, "margin": {"l": 5, "r": 5, "t": 30, "b": 5}}}


def gaps(names: Sequence[str], behind: Sequence[Array], followed: int) -> Chart:
    """`behind` is each car's seconds behind the leader, lap by lap."""
    data = [
        {"x0": 1, "y": _numbers(seconds), "name": escape(name), "line": {"width": 3.5 if place == followed else 1.5}}
        for place, (name, seconds) in enumerate(zip(names, behind, strict=True))
    ]
    axes = {"xaxis": {"title": {"text": "Lap"}, "tickformat": "d", "dtick": 1 + max(map(len, behind)) // 20}}
    axes["yaxis"] = {"title": {"text": "Seconds behind the leader"}, "autorange": "reversed"}
    return {"data": data, "layout": LAYOUT | axes | {"height": 360, "margin": {"l": 55, "r": 10, "t": 40, "b": 45}}}


def scripts(charts: dict[str, Chart], laps: int) -> str:
    """They draw each chart into the element whose id is its key."""
    content = json.dumps({"charts": charts, "laps": laps}, separators=(",", ":")).replace("<", "\\u003c")
    linking = files(__package__).joinpath("linking.js").read_text("utf-8")
    data = f'<script type="application/json" id="content">{content}</script>'
    return f"{data}<script>{get_plotlyjs()}</script><script>{linking}</script>"
