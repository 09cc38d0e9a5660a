import json
import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from helpers import ROOT, TINY
from playwright.sync_api import sync_playwright

import racer
from racer.cli import main
from racer.outputs.report import plots
from racer.racing.entrants import entrant_of
from racer.racing.other_pilots import PilotWrapper
from racer.racing.runner import LocalRunner, RaceSettings
from racer.records.recording import read_record, save_record
from racer.records.taking import record_of_client
from sim_bridge.scr.telemetry import make_controls
from sim_bridge.torcs.results import Lap

HOSTILE = "<script>alert(1)<\\script><b>%{x}"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text, self.tables = [], [], "", {}
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]
        if tag == "table":
            self._rows = self.tables[dict(attributes)["class"]] = []
        elif tag == "tr":
            self._rows.append([])

    def handle_data(self, data):
        self.text += data * (self.tags[-1:] != ["script"])
        if self.tags[-1:] == ["td"]:
            self._rows[-1].append(data)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With the recording of a blind driver's race from behind, and its report against a file with a hostile name."""
    folder = tmp_path_factory.mktemp("reports")
    (rival := folder / f"{HOSTILE}.py").write_text((ROOT / "examples/mine.py").read_text())
    race = ["--opponents", "berniw", "bt", "--grid", "3", "--laps", "2", "--no-robots", "--json"]
    main(["evaluate", "g-track-1", *race, "--record", str(folder / "race.rec")])
    racer.report(folder / "race.rec", against=rival, lap=1, laps=1, out=folder / "race.html")
    return folder


def test_the_corners_gains_add_up_to_the_difference_of_the_laps(folder):
    tables = Page(folder / "race.html").tables
    ours, theirs = (float(row[2].split()[0]) for row in tables["laps"][1:])
    *corners, total = tables["corners"][1:]
    assert sum(float(row[-1]) for row in corners) == pytest.approx(theirs - ours, abs=0.003)
    assert float(total[-1]) == pytest.approx(theirs - ours, abs=1e-6) and theirs - ours > 10
    assert [row[1].split()[0] for row in corners] == ["left", "right", "left", "left", "right", "left"]
    braking, lowest, leaving = (float(re.search(r"\((\d+)\)", cell)[1]) for cell in corners[-1][3:6])
    assert 1600 < braking < 1872 and 70 < lowest <= leaving < 110


def test_a_race_has_its_positions_gaps_and_contacts(folder):
    tables, engine = Page(folder / "race.html").tables, racer.evaluate(folder / "race.rec", robots=False)[0]
    standings = sorted(engine["standings"], key=lambda row: row["position"])
    assert [row[4] for row in tables["race"][1:]] == [f"P{engine['standings'].index(row) + 1}" for row in standings]
    assert tables["race"][2][-1] == f"P2 +{standings[1]['gap']:.2f}"
    contacts = [row for row in tables["incidents"][1:] if row[3].startswith("with robot:")]
    assert len(contacts) == engine["standings"][2]["contacts"] > 0


def test_in_chromium_it_hovers_zooms_and_asks_for_nothing(folder):
    complaints, requests = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path="/usr/bin/chromium").new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, complaints.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := (folder / "race.html").as_uri())
        page.evaluate("traces.scrollIntoView()")
        box = page.locator("#traces").bounding_box()
        span = "Math.abs(map.layout.xaxis.range[1] - map.layout.xaxis.range[0])"
        whole, cursors = page.evaluate(span), []
        for left in (200, 260):
            page.mouse.move(box["x"] + left, box["y"] + 120)
            page.wait_for_function(f"() => ![undefined, ...{cursors}].includes(map.data.at(-1).x[0])")
            cursors.append(page.evaluate("map.data.at(-1).x[0]"))
        page.mouse.down()
        page.mouse.move(box["x"] + 300, box["y"] + 120, steps=3)
        page.mouse.up()
        page.wait_for_function(f"() => {span} < {whole} / 3")
        assert 80 < np.ptp(page.evaluate("traces.layout.xaxis.range")) < 250
        assert f"{HOSTILE}, lap 1" in page.locator("#traces .legendtext").all_text_contents()
    assert not complaints and requests == [address]


def test_a_race_on_anothers_server_is_reported_from_its_telemetry(folder, tmp_path):
    whole = read_record(folder / "race.rec")
    seen = replace(whole.followed, laps=tuple(Lap(lap.time, None) for lap in whole.followed.laps))
    for track, name in (("g-track-1", "known.rec"), ("unknown", "unknown.rec")):
        save_record(record_of_client(seen, track, 2, (), missed_replies=1), tmp_path / name)
    racer.report(tmp_path / "unknown.rec", against=tmp_path / "known.rec", out=tmp_path / "a.html")
    page, judged = Page(tmp_path / "a.html"), Page(folder / "race.html").tables["laps"][1]
    assert "mapped from the range finders" in page.text and "from its telemetry alone" in page.text
    assert [row[2] for row in page.tables["laps"][1:]] == [judged[2].replace(" (void)", "")] * 2
    assert "with a car" in page.text and page.tables["corners"][-1][-1] in ("+0.000", "-0.000")


def test_void_laps_and_recoveries_have_their_place_and_cause(tmp_path):
    class Swerving(PilotWrapper):
        def __call__(self, state):
            controls = self.pilot(state)
            return make_controls(accel=1, gear=2, steer=-0.3) if 3 < state.lap_time < 8 else controls

    runner = LocalRunner([entrant_of("scripted")], "g-track-1", RaceSettings(1))
    runner.pilots[0] = Swerving(runner.pilots[0])
    save_record(runner.run(), tmp_path / "a.rec")
    racer.report(tmp_path / "a.rec", against=ROOT / "tests/data/formats/race-1.rec", out=tmp_path / "a.html")
    incidents = {row[2]: row for row in Page(tmp_path / "a.html").tables["incidents"][:0:-1]}
    assert incidents["void lap"][3] == "wall on the right" and incidents["recovery"][3] in ("off the road", "a spin")
    assert 0 < float(incidents["void lap"][1]) == pytest.approx(float(incidents["recovery"][1]), abs=40)


def test_a_chosen_lap_is_set_against_the_lap_of_the_same_number(folder, tmp_path):
    main(["evaluate", "robot:bt", "--laps", "4", "--no-robots", "--record", str(file := tmp_path / "bt.rec")])
    times = [lap.time for lap in read_record(file).followed.laps]
    assert times[1] > min(times)
    racer.report(folder / "race.rec", against=file, lap=2, out=tmp_path / "a.html")
    assert f"against bt.rec's lap 2 ({times[1]:.3f} s)" in Page(tmp_path / "a.html").text


def test_a_lone_robot_has_the_same_laps_in_a_report_as_in_a_race(tmp_path):
    (race,) = racer.evaluate("robot:olethros", laps=2, robots=False)
    racer.report("robot:olethros", against="robot:olethros", laps=2, out=tmp_path / "a.html")
    expected = " ".join(f"{lap['time']:.3f}" for lap in race["laps"])
    assert [row[2] for row in Page(tmp_path / "a.html").tables["laps"][1:]] == [expected] * 2


def test_laps_that_were_not_driven_are_refused(refused, folder):
    assert "at most --laps" in refused("report", "g-track-1", "--laps", 2, "--lap", 3)
    assert "brings its own track" in refused("report", folder / "race.rec", "--track", "forza")
    assert "uses that file already" in refused("report", folder / "race.rec", "--out", folder / "race.rec")


def test_a_report_compares_runs_needs_nothing_outside_and_keeps_names_as_text(tmp_path):
    settings = {"steps": 1500, "start_from": "g-track-1", "loop": TINY["loop"] | {"trial_variants": 0}}
    folders = [racer.train(out=tmp_path / name, **settings).folder for name in ("<script>", "_b $x^$")]
    main(["report", *map(str, folders), "--laps", "1", "--out", str(tmp_path / "r.html")])
    page = Page(tmp_path / "r.html")
    assert page.tags.count("script") == 3 and all(
        text in page.text for text in ("<script>", "_b $x^$", "trial_laps = 1")
    )
    assert page.tags.count("img") == 2 and all(link.startswith("data:") for link in page.links)
    assert plots.moving_mean(np.array([3.0, 5, 1, 9])).tolist() == [3, 4, 3, 5]


def test_env_runs_are_evaluated_and_reported(tmp_path, capsys):
    folder = str(racer.train(env="Pendulum-v1", out=tmp_path / "run", steps=300).folder)
    main(["evaluate", folder, "--json", "--episodes", "3"])
    result = json.loads(capsys.readouterr().out)
    assert result["mean_return"] < -100 and result["std_return"] > 0
    main(["report", folder, "--out", str(tmp_path / "r.html")])
    assert Page(tmp_path / "r.html").tags.count("img") == 2
