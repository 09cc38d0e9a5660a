"""Fills the templates, which escape all text, and provides the chart library."""

from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from racer.storage import write_text

TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def render(template: str, **values: Any) -> Markup:
    return Markup(TEMPLATES.get_template(template).render(values))


def script(name: str) -> Markup:
    """One of ours, as it is."""
    return Markup(files(__package__).joinpath("scripts", name).read_text("utf-8"))


def write_chart_library(file: Path) -> None:
    """For many pages to share."""
    write_text(file, get_plotlyjs())
