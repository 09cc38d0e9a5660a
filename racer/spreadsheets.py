"""CSV files that a spreadsheet can open safely."""

import csv
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from racer.storage import atomic

FORMULA_SIGNS = ("=", "+", "-", "@")


def _cell(value: Any) -> Any:
    """An apostrophe makes a spreadsheet show text that it would otherwise run. Numbers stay numbers."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA_SIGNS) else value


def write_csv(path: Path, headings: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", errors="replace", newline="") as file:
        csv.writer(file).writerows(map(_cell, row) for row in chain([headings], rows))
