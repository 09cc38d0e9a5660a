"""Pieces of the page. All text goes through `escape`."""

import base64
import io
import warnings
from collections.abc import Iterable, Sequence
from html import escape

from matplotlib.figure import Figure

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c1c1c; background: white;
       max-width: 1200px; margin: 2em auto; padding: 0 1em }
h1 { margin-bottom: .3em } h2 { margin: 1.6em 0 0; border-bottom: 1px solid #ddd } p { color: #555; margin: .4em 0 }
img { width: 100% } table { border-collapse: collapse; margin: .8em 0; font-variant-numeric: tabular-nums }
th, td { padding: .25em 1.4em .25em 0; text-align: left; border-bottom: 1px solid #eee; vertical-align: top }
pre { columns: 3; font-size: 12px; white-space: pre-wrap } .wide { overflow-x: auto }
.linked { display: grid; grid-template-columns: minmax(0, 3fr) minmax(0, 2fr); align-items: start }
#map { position: sticky; top: 1em }
@media (max-width: 800px) { .linked { grid-template-columns: minmax(0, 1fr) } }
"""
# The page may run its own scripts, and fetch nothing.
POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"


def heading(title: str, note: str = "") -> str:
    return f"<h2>{escape(title)}</h2>" + paragraph(note)


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>" if text else ""


def picture_section(title: str, note: str, figure: Figure) -> str:
    picture = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # about letters that the font lacks
        figure.savefig(picture, format="png", dpi=150)
    data = base64.b64encode(picture.getvalue()).decode()
    return f'{heading(title, note)}<img alt="{escape(title)}" src="data:image/png;base64,{data}">'


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], name: str = "") -> str:
    def row(cells: Sequence[object], tag: str) -> str:
        texts = ("–" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    body = row(headings, "th") + "".join(row(cells, "td") for cells in rows)
    return f'<div class="wide"><table class="{name}">{body}</table></div>'


def document(title: str, body: str) -> str:
    head = f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{POLICY}">'
    head += '<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">'
    head += f"<title>{escape(title)}</title><style>{STYLE}</style>"
    return f'<!doctype html><html lang="en"><head>{head}</head><body><h1>{escape(title)}</h1>{body}</body></html>\n'
