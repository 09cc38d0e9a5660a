"""The report of a race that has been driven already."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from racer.outputs.colours import colours_in
from racer.outputs.report.analysis import race_sections
from racer.outputs.report.markup import document
from racer.outputs.report.races import has_raced, race_data
from racer.records.record import Record
from racer.storage import write_text


def write_race_report(
    record: Record, out: Path, title: str = "", library: Path | None = None, links: Mapping[str, Path] | None = None
) -> None:
    """Nothing is raced. `library` is a file from `write_chart_library`, without which the page holds its own copy.
    `links` lead to other files, by their texts."""
    if not has_raced(record, record.followed_seat):
        record = replace(record, followed_seat=record.result_order[0])
    race = race_data(record, record.followed.name)
    sections = race_sections(race, race.best_rival(), 0, colours_in(record))
    write_text(out, document(title or race.title, sections, out, library, links))
