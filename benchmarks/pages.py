"""Writes the benchmarks' saved figures into the README and the manual.

python -m benchmarks.pages

A page asks for a table with the line `<!-- table: FILE NAME -->`, and gets it below that line, with its command and its
processor. It asks for a single figure with a link to the file whose title is the figure's name, as in
`[22 of 30](benchmarks/figures/racing-unseen-champion.json "races won")`.
"""

import json
import re
from pathlib import Path
from typing import Any

from benchmarks.report import FIGURES, markdown_row

ROOT = Path(__file__).parents[1]
TABLE = re.compile(r"^(<!-- table: (\S+) (.+) -->\n)(?:\|.*\n)*(?:\nMeasured by .*\n)?", re.MULTILINE)
FIGURE = re.compile(r'\[[^\[\]]*\](\((?:\.\./)?benchmarks/figures/(\S+)\.json "([^"]+)"\))')


def pages() -> list[Path]:
    return [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def with_figures(text: str, folder: Path = FIGURES) -> str:
    def saved(file: str) -> Any:
        return json.loads((folder / f"{file}.json").read_text("utf-8"))

    def table(match: re.Match[str]) -> str:
        request, file, name = match.groups()
        report = saved(file)
        headings, *rows = report["tables"][name]
        rule = markdown_row(["---"] * len(headings.split(" | ")))
        source = f"Measured by `{report['command']}`, on {report['processor']}."
        return request + "\n".join([headings, rule, *rows, "", source, ""])

    def figure(match: re.Match[str]) -> str:
        link, file, name = match.groups()
        return f"[{saved(file)['figures'][name]}]{link}"

    return FIGURE.sub(figure, TABLE.sub(table, text))


if __name__ == "__main__":
    for page in pages():
        if (new := with_figures(old := page.read_text("utf-8"))) != old:
            page.write_text(new, "utf-8")
            print(f"Rewrote {page.relative_to(ROOT)}.")
