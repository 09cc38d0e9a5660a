import json
import re
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from helpers import DEFAULT_DRIVER, ROOT, TINY
from playwright.sync_api import sync_playwright
from report_pages import Page

import racer
from racer.cli import main
from racer.outputs.report import training
from racer.outputs.report.pages import write_chart_library
from racer.outputs.report.race_page import write_race_report
from racer.racing.entrants import entrant_of
from racer.racing.other_pilots import PilotWrapper
from racer.racing.runner import LocalRunner, RaceSettings
from racer.records.recording import read_record, save_record
from racer.records.taking import record_of_client
from racer.training.run_folder import RunFolder
from sim_bridge.scr.telemetry import make_controls
from sim_bridge.torcs.results import Lap

HOSTILE = "<script>alert(1)<\\script><b>%{x}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With the recording of a blind driver's race from behind, and its report against a file with a hostile name."""
    folder = tmp_path_factory.mktemp("reports")
    (rival := folder / f"{HOSTILE}.py").write_text((ROOT / "examples/mine.py").read_text())
    race = ["--opponents", "berniw", "bt", "--grid", "3", "--laps", "2", "--no-robots", "--json"]
    main(["evaluate", str(DEFAULT_DRIVER), *race, "--record", str(folder / "race.rec")])
    racer.report(folder / "race.rec", against=rival, lap=1, laps=1, out=folder / "race.html")
    return folder


def test_the_corners_gains_add_up_to_the_difference_of_the_laps(folder):
    page = Page(folder / "race.html")
    firsts = {row[0]: float(row[2].split()[0]) for row in page.tables["laps"][1:]}
    ours, theirs = firsts["g-track-1"], firsts[f"{HOSTILE} (driven alone)"]
    line, *corners, total = page.tables["corners"][1:]
    assert sum(float(row[-1]) for row in (line, *corners)) == pytest.approx(theirs - ours, abs=0.004)
    assert float(total[-1]) == pytest.approx(theirs - ours, abs=1e-6) and theirs - ours > 10
    assert [row[1].split()[0] for row in corners] == ["left", "right", "left", "left", "right", "left"]
    braking, lowest, leaving = (float(re.search(r"\((\d+)\)", cell)[1]) for cell in corners[-1][3:6])
    assert 1600 < braking < 1872 and 70 < lowest <= leaving < 110


def test_a_race_has_its_result_first_and_its_gaps_and_contacts(folder):
    page, engine = Page(folder / "race.html"), racer.evaluate(folder / "race.rec", robots=False)[0]
    standings = sorted(engine["standings"], key=lambda row: row["position"])
    assert next(iter(page.tables)) == "result"
    assert page.column("result", "Grid") == [f"P{engine['standings'].index(row) + 1}" for row in standings]
    assert page.tables["by-lap"][2][-1] == f"P2 +{standings[1]['gap']:.2f}"
    stories = [story.split(", closing")[0] for story in page.column("incidents", "What") if "closing" in story]
    contacts = [
        "{cars[0]} hit {cars[1]} {manner}".format(**own) for own in engine["events"] if own["kind"] == "contact"
    ]
    assert stories == contacts != [] and "no verdict" in page.text


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path="/usr/bin/chromium")


@contextmanager
def opened(browser, file, *beside, **device):
    """The page must complain of nothing, and ask for nothing but the files beside it."""
    complaints, requests = [], []
    page = browser.new_page(**device)
    page.set_default_timeout(150_000)  # milliseconds, for a busy machine
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(complaint))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file.as_uri())
    yield page
    page.close()
    assert not complaints and requests == [own.as_uri() for own in (file, *beside)]


def middle_of(page, selector):
    box = page.locator(selector).last.bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def test_in_chromium_the_traces_the_maps_and_the_tables_follow_each_other(browser, folder):
    with opened(browser, folder / "race.html") as page:
        page.evaluate("traces.scrollIntoView()")
        box, dot = page.locator("#traces").bounding_box(), "#map .car circle"
        where = "document.querySelector('#map').lastChild.getAttribute('transform')"
        dots = []
        for left in (200, 260):
            before = page.evaluate(where)
            page.mouse.move(box["x"] + left, box["y"] + 120)
            page.wait_for_function(f"() => {where} != '{before}'")
            dots.append(middle_of(page, dot))
        page.mouse.move(*dots[0])
        assert np.abs(middle_of(page, dot) - dots[0]).max() < 2 < np.abs(dots[1] - dots[0]).max()
        road = "document.querySelector('#map .road').getBoundingClientRect().width"
        whole = page.evaluate(road)
        page.mouse.move(box["x"] + 260, box["y"] + 120)
        page.mouse.down()
        page.mouse.move(box["x"] + 300, box["y"] + 120, steps=3)
        page.mouse.up()
        page.wait_for_function(f"() => {road} > 3 * {whole}")
        assert f"{HOSTILE}, lap 1, driven alone" in page.locator(".key .driver").all_text_contents()

        first, *_, last = (event for event in read_record(folder / "race.rec").events if event.kind != "pass")
        page.locator(".incidents tr").last.click()
        assert page.locator(".incident.chosen text").text_content() == page.locator("tr.chosen a").text_content()
        car = middle_of(page, f"#replay .car circle >> nth={last.cars[0]}")
        assert np.abs(car - middle_of(page, ".incident.chosen .spot")).max() < 1
        page.locator("#mark-1 .badge").click(force=True)
        assert page.locator("tr.chosen").get_attribute("id") == "incident-1"
        assert float(page.locator("#slider").input_value()) == pytest.approx(first.time)
        page.click("#play")
        page.wait_for_function(f"() => slider.value > {first.time + 1}")


@pytest.mark.slow
def test_in_chromium_a_page_draws_with_the_library_beside_it(browser, folder, tmp_path):
    write_chart_library(library := tmp_path / "plotly.js")
    write_race_report(read_record(folder / "race.rec"), out := tmp_path / "races/1.html", library=library)
    with opened(browser, out, library) as page:
        assert page.locator("#positions .js-line").count() == 3


@pytest.mark.slow
def test_on_a_dark_phone_it_fits_a_swipe_scrolls_and_a_tap_moves_the_dot(browser, folder):
    phone = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True, "color_scheme": "dark"}
    with opened(browser, folder / "race.html", **phone) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        paper, ink = page.evaluate(
            "[getComputedStyle(document.body).backgroundColor, document.querySelector('.ytitle').style.fill]"
        )
        assert int(re.search(r"\d+", paper)[0]) < 50 < 200 < int(re.search(r"\d+", ink)[0])
        page.evaluate("traces.scrollIntoView()")
        before = middle_of(page, "#map .car circle")
        page.touchscreen.tap(*(corner := middle_of(page, "#map > text:text-is('4')")))
        assert np.hypot(*(middle_of(page, "#map .car circle") - corner)) < 25 < np.hypot(*(before - corner))
        page.touchscreen.tap(100, 450)
        page.wait_for_function("() => document.querySelector('#traces .hovertext')")
        top, touch = page.evaluate("scrollY"), page.context.new_cdp_session(page)
        for kind, y in (("Start", 400), ("Move", 450), ("Move", 550), ("Move", 650), ("End", None)):
            points = [{"x": 200, "y": y}] if y else []
            touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        page.wait_for_function(f"() => scrollY < {top - 100}")
        assert page.evaluate("traces.layout.xaxis.autorange")


def test_a_race_on_anothers_server_is_reported_from_its_telemetry(folder, tmp_path):
    whole = read_record(folder / "race.rec")
    seen = replace(whole.followed, laps=tuple(Lap(lap.time, None) for lap in whole.followed.laps))
    for track, name in (("g-track-1", "known.rec"), ("unknown", "unknown.rec")):
        save_record(record_of_client(seen, track, 2, (), missed_replies=1), tmp_path / name)
    racer.report(tmp_path / "unknown.rec", against=tmp_path / "known.rec", out=tmp_path / "a.html")
    page, times = Page(tmp_path / "a.html"), " ".join(f"{lap.time:.3f}" for lap in whole.followed.laps)
    assert "mapped from the range finders" in page.text and "from its telemetry alone" in page.text
    assert [row[2] for row in page.tables["laps"][1:]] == [times] * 2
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
    page = Page(tmp_path / "a.html")
    marks = zip(page.column("incidents", "What"), page.content["replay"]["incidents"], strict=True)
    incidents = {story.removeprefix("a.rec "): mark for story, mark in list(marks)[::-1]}
    place, track_pos = incidents["void lap: wall on the right"]
    recovery = incidents.get("recovery: off the road") or incidents["recovery: a spin"]
    assert 0 < place == pytest.approx(recovery[0], abs=40) and track_pos < -1


def test_a_chosen_lap_is_set_against_the_lap_of_the_same_number(folder, tmp_path):
    main(["evaluate", "robot:bt", "--laps", "4", "--no-robots", "--record", str(file := tmp_path / "bt.rec")])
    times = [lap.time for lap in read_record(file).followed.laps]
    assert times[1] > min(times)
    racer.report(folder / "race.rec", against=file, lap=2, out=tmp_path / "a.html")
    assert f"against bt.rec's lap 2 ({times[1]:.3f} s, driven alone)" in Page(tmp_path / "a.html").text


def test_a_lone_robot_has_the_same_laps_in_a_report_as_in_a_race(tmp_path):
    (race,) = racer.evaluate("robot:olethros", laps=2, robots=False)
    racer.report("robot:olethros", against="robot:olethros", laps=2, out=tmp_path / "a.html")
    expected = " ".join(f"{lap['time']:.3f}" for lap in race["laps"])
    assert [row[2] for row in Page(tmp_path / "a.html").tables["laps"][1:]] == [expected] * 2


def test_a_driver_that_was_in_the_race_is_not_raced_again(tmp_path):
    racer.report("g-track-1", opponents=["Rival=bt"], against="bt", laps=1, out=tmp_path / "a.html")
    page = Page(tmp_path / "a.html")
    assert page.column("laps", "Driver") == ["g-track-1", "Rival"] and "In brackets: Rival, in this race" in page.text


def test_laps_that_were_not_driven_are_refused(refused, folder):
    assert "at most --laps" in refused("report", "g-track-1", "--laps", 2, "--lap", 3)
    assert "brings its own track" in refused("report", folder / "race.rec", "--track", "forza")
    assert "robot:berniw" in refused("report", folder / "race.rec", "--follow", "bernie")
    assert "only a recording" in refused("report", "g-track-1", "--follow", "bt")
    assert "uses that file already" in refused("report", folder / "race.rec", "--out", folder / "race.rec")


def test_a_report_compares_runs_needs_nothing_outside_and_keeps_names_as_text(tmp_path):
    settings = {"steps": 1500, "start_from": "g-track-1", "loop": TINY["loop"] | {"trial_variants": 0}}
    folders = [racer.train(out=tmp_path / name, **settings).folder for name in ("<script>", "_b $x^$")]
    main(["report", *map(str, folders), "--laps", "1", "--out", str(tmp_path / "r.html")])
    page = Page(tmp_path / "r.html")
    assert page.tags.count("script") == 3 and all(
        text in page.text for text in ("<script>", "_b $x^$", "trial_laps = 1")
    )
    assert {"trials", "returns"} <= set(charts := page.content["charts"])
    assert {charts["returns"]["data"][0]["line"]["color"]} == page.colours["<script>"] != page.colours["_b $x^$"]
    last_steps = RunFolder(folders[0]).history()[-1]["steps"]
    assert charts["returns"]["data"][0]["x"][-1] == last_steps and "On CG Speedway number 1 (g-track-1, " in page.text
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert training.moving_mean(np.array([3.0, 5, 1, 9])).tolist() == [3, 4, 3, 5]


def test_env_runs_are_evaluated_and_reported(tmp_path, capsys):
    folder = str(racer.train(env="Pendulum-v1", out=tmp_path / "run", steps=300).folder)
    main(["evaluate", folder, "--json", "--episodes", "3"])
    result = json.loads(capsys.readouterr().out)
    assert result["mean_return"] < -100 and result["std_return"] > 0
    main(["report", folder, "--out", str(tmp_path / "r.html")])
    assert set(Page(tmp_path / "r.html").content["charts"]) == {"trials", "returns", "state", "action"}
