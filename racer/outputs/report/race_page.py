"""The report of a race that has been driven already."""

from collections.abc import Mapping
from pathlib import Path

from racer.outputs.report.analysis import race_sections
from racer.outputs.report.markup import document
from racer.outputs.report.races import race_data
from racer.records.record import Record
from racer.storage import write_text


def write_race_report(
    record: Record, out: Path, title: str = "", library: Path | None = None, links: Mapping[str, Path] | None = None
) -> None:
    """Nothing is raced. `library` is a file from `write_chart_library`, without which the page holds its own copy.
    `links` lead to other files, by their texts."""
    race = race_data(record, record.followed.name)
    write_text(out, document(title or race.title, "".join(race_sections(race, None, 0))))
