"""What a benchmark has measured. It is printed as it comes, and then saved for the pages of the manual."""

import json
import math
import os
import platform
import re
import sys
from collections.abc import Sequence
from pathlib import Path

FIGURES = Path(__file__).with_name("figures")


def processor() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"


def markdown_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _text(value: object) -> str:
    if value is None or value == math.inf:
        return "–"
    return f"{value:.3f}" if isinstance(value, float) else str(value)


class Table:
    def __init__(self, headings: Sequence[str]) -> None:
        self.rows: list[list[str]] = []
        self.row(*headings)
        print(markdown_row(["---"] * len(headings)))

    def row(self, *cells: object) -> None:
        self.rows.append([_text(cell) for cell in cells])
        print(markdown_row(self.rows[-1]), flush=True)


class Report:
    """Its file is named after the command, so `benchmarks.racing unseen champion` has racing-unseen-champion.json."""

    def __init__(self) -> None:
        self._words = [Path(sys.argv[0]).stem, *sys.argv[1:]]
        self._tables: dict[str, Table] = {}
        self._figures: dict[str, str] = {}
        self._missed = 0

    def table(self, name: str, headings: Sequence[str]) -> Table:
        self._tables[name] = Table(headings)
        return self._tables[name]

    def figure(self, name: str, value: object) -> None:
        self._figures[name] = _text(value)
        print(f"       {name}: {self._figures[name]}", flush=True)

    def check(
        self, name: str, figure: float, *, least: float = -math.inf, most: float = math.inf, shown: str = ""
    ) -> None:
        """A figure that has a target. `shown` is its text, where the plain number would not do."""
        met = least <= figure <= most
        self._missed += not met
        self._figures[name] = shown or _text(figure)
        target = f">= {least:g}" if most == math.inf else f"<= {most:g}"
        print(f"{'met   ' if met else 'MISSED'} {name}: {self._figures[name]} (target {target})", flush=True)

    def finish(self) -> None:
        """Saves it, and exits with a status that tells whether all targets were met."""
        saved = {
            "command": f"python -m benchmarks.{' '.join(self._words)}",
            "processor": processor(),
            "figures": self._figures,
            "tables": {name: [markdown_row(row) for row in table.rows] for name, table in self._tables.items()},
        }
        file = FIGURES / (re.sub(r"[^\w]+", "-", " ".join(self._words)).strip("-") + ".json")
        file.write_text(json.dumps(saved, indent=1, ensure_ascii=False) + "\n", "utf-8")
        print(f"Saved {file}. `python -m benchmarks.pages` puts its figures into the manual.")
        sys.exit(1 if self._missed else 0)
