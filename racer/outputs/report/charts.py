"""What the report's charts have in common. Each is a description for Plotly, which scripts/charts.js draws."""

from html import escape
from typing import Any

import numpy as np

from racer.outputs.report.markup import Chart
from sim_bridge.arrays import Array

MOST_POINTS = 5000  # per trace
GREY = "#8a919c"  # it shows in both themes
MARGIN = {"l": 50, "r": 10, "t": 15, "b": 40}


def numbers(values: Array, digits: int = 3) -> list[float | None]:
    rounded = np.round(np.asarray(values, float), digits)
    return np.where(np.isfinite(rounded), rounded.astype(object), np.array(None)).tolist()


def axis(title: str, **options: Any) -> dict[str, Any]:
    return {"title": {"text": title, "standoff": 6}, **options}


def line(name: str, colour: str, x: Array, y: Array, **style: Any) -> dict[str, Any]:
    """Plotly reads tags in a name, so it is escaped."""
    shown = {"name": escape(name, quote=False), "mode": "lines", "line": {"color": colour, **style}}
    return shown | {"x": numbers(x), "y": numbers(y)}


def chart(data: list[dict[str, Any]], x: dict[str, Any], y: dict[str, Any], height: int = 320) -> Chart:
    """It has no legend, since the page's own key wraps better on a phone."""
    layout = {"xaxis": x, "yaxis": y, "height": height, "margin": MARGIN, "showlegend": False}
    return {"data": data, "layout": layout | {"hoverlabel": {"namelength": 30}}}
