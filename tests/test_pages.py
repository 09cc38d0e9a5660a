"""The figures in the README and the manual are those that the benchmarks have saved."""

import json
import re

import pytest

from benchmarks import report
from benchmarks.pages import ROOT, pages, with_figures

EACH_PAGE = pytest.mark.parametrize("page", pages(), ids=lambda page: page.name)


@EACH_PAGE
def test_a_page_has_the_saved_figures(page):
    text = page.read_text("utf-8")
    assert with_figures(text) == text, "Run `python -m benchmarks.pages`."


@EACH_PAGE
def test_a_pages_links_lead_somewhere(page):
    for target, heading in re.findall(r'\]\((?!http)([^)#\s]*)(?:#([^)\s]+))?(?: "[^"]*")?\)', page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.exists() and file.resolve().is_relative_to(ROOT), target
        if heading:
            titles = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], target


def test_a_changed_figure_and_a_changed_cell_are_put_right(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "FIGURES", tmp_path)
    monkeypatch.setattr("sys.argv", ["benchmarks/racing.py", "unseen", "champion"])
    measured = report.Report()
    measured.table("alone", ["Track", "Lap"]).row("forza", 83.8661)
    measured.check("won", 0.5, least=0.9, shown="1 of 2")
    with pytest.raises(SystemExit, match="1"):
        measured.finish()
    saved = json.loads((tmp_path / "racing-unseen-champion.json").read_text("utf-8"))

    link, request = (
        '(benchmarks/figures/racing-unseen-champion.json "won")',
        "<!-- table: racing-unseen-champion alone -->",
    )
    right = with_figures(f"It wins [2 of 2]{link}.\n\n{request}\n\nMore text.\n", tmp_path)
    assert right == (
        f"It wins [1 of 2]{link}.\n\n{request}\n| Track | Lap |\n| --- | --- |\n| forza | 83.866 |\n\n"
        f"Measured by `python -m benchmarks.racing unseen champion`, on {saved['processor']}.\n\nMore text.\n"
    )
    assert with_figures(right.replace("83.866", "80.000"), tmp_path) == right == with_figures(right, tmp_path)
