"""Pieces of a report, and the page that holds them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from markupsafe import Markup
from plotly.offline import get_plotlyjs

from racer.outputs.report.pages import TEMPLATES, render, script

Chart = dict[str, Any]  # as Plotly takes it
PARTS: Any = TEMPLATES.get_template("parts.html").module


@dataclass(frozen=True)
class Section:
    html: Markup
    charts: dict[str, Chart] = field(default_factory=dict)  # by the id of the element that shows it
    data: dict[str, Any] = field(default_factory=dict)  # by the name of the script in scripts/ that reads it


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], name: str = "") -> Markup:
    return PARTS.table(headings, rows, name)


def driver_label(name: str, colour: str) -> Markup:
    return PARTS.driver(name, colour)


def section(title: str, note: str = "", *parts: Markup, charts: dict[str, Chart] | None = None) -> Section:
    """Its charts stand side by side, or one below the other on a phone."""
    return Section(PARTS.section(title, note, parts, charts or {}), charts or {})


def _address(file: Path, page: Path) -> str:
    return quote(Path(os.path.relpath(file, page.parent)).as_posix())


def document(
    title: str,
    sections: Iterable[Section | None],
    out: Path,
    library: Path | None = None,
    links: Mapping[str, Path] | None = None,
) -> str:
    """For the place `out`. Without a `library` beside it, it holds Plotly itself."""
    shown = [own for own in sections if own]
    content = {"charts": {name: chart for own in shown for name, chart in own.charts.items()}}
    content |= {name: data for own in shown for name, data in own.data.items()}
    return render(
        "report.html",
        title=title,
        sections=shown,
        content=content,
        scripts=[script(f"{name}.js") for name in content],
        library=library and _address(library, out),
        own_library="" if library else Markup(get_plotlyjs()),
        links={text: _address(file, out) for text, file in (links or {}).items()},
    )
