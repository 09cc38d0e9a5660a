"""The season's own page, which leads to every race's report."""

from collections.abc import Mapping
from pathlib import Path

from jinja2 import ChoiceLoader, PackageLoader

from racer.outputs.report.pages import TEMPLATES
from racer.seasons.folder import RACE_TABLE, RESULTS, TABLE
from racer.seasons.tables import Results, races_in
from racer.storage import write_text


def write_page(results: Results, colours: Mapping[str, str], file: Path) -> None:
    assert TEMPLATES.loader
    templates = TEMPLATES.overlay(loader=ChoiceLoader([PackageLoader(__package__), TEMPLATES.loader]))
    page = templates.get_template("season.html")
    write_text(file, page.render(results, colours=colours, races_in=races_in, downloads=(TABLE, RACE_TABLE, RESULTS)))
