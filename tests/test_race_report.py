"""The report of staged races, whose story is known."""

from dataclasses import replace

import numpy as np
import pytest
from lanes import in_lane, staged_race
from report_pages import Page

import racer
from racer.outputs.report.pages import write_chart_library
from racer.outputs.report.race_page import write_race_report
from racer.racing.entrants import entrant_of, entrants_of
from racer.racing.runner import LocalRunner, RaceSettings
from racer.records.record import Event
from racer.records.recording import read_record, save_record
from sim_bridge.errors import RacerError
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.torcs.process import TorcsProcess


def page_of(record, folder):
    write_race_report(record, folder / "race.html", library=folder / "plotly.js")
    return Page(folder / "race.html")


@pytest.fixture(scope="module")
def duel():
    """The second car passes, and is passed again, long before the lap ends."""
    plans = {"Ann": lambda time, lead: (-0.4, 50), "Bob": lambda time, lead: (0.4, 75 if time < 6 else 25)}
    return staged_race(plans, seconds=14)


def test_a_pass_and_a_repass_within_one_lap_are_listed_charted_and_replayed(duel, tmp_path):
    page = page_of(duel, tmp_path)
    assert page.column("passes", "Who") == ["Bob passed Ann", "Ann passed Bob"]
    assert page.column("passes", "For") == ["P1", "P1"] and page.column("result", "Passes") == ["1", "1"]
    first, second = (float(when.split()[0]) for when in page.column("passes", "When"))
    ann, bob = page.content["charts"]["positions"]["data"]
    assert (ann["y"], bob["y"]) == ([1, 2, 1, 1], [2, 1, 2, 2]) and 2 < first < 6 < second < 14
    assert bob["x"][1:3] == pytest.approx([first, second], abs=0.1)
    replay = page.content["replay"]
    lead = np.subtract(*(car["places"] for car in replay["cars"]))
    assert np.flatnonzero(np.diff(lead > 0)) * replay["period"] == pytest.approx([first, second], abs=0.2)
    gap = page.content["charts"]["gaps"]["data"][1]
    assert np.interp(6, gap["x"], gap["y"]) == 0 and gap["y"][-1] == pytest.approx(lead[-1] / (50 / 3.6), rel=0.1)


def test_slight_landings_are_counted_and_not_listed(duel, tmp_path):
    hits = [("ground", 8), ("ground", 49), ("ground", 50), ("wall", 3)]
    events = [Event(kind, 3, 1, 20, (0,), {"damages": [damage], "damage": damage}) for kind, damage in hits]
    page = page_of(replace(duel, events=events), tmp_path)
    assert page.column("incidents", "What") == ["Ann hit the ground: damage 50", "Ann hit the wall: damage 3"]
    assert len(page.content["replay"]["incidents"]) == 2 and "They number 2, and did 57 in all." in page.text


def test_a_driver_keeps_one_colour(duel, tmp_path):
    save_record(duel.dressed({}, {"Bob": "#2f7de1"}), tmp_path / "a.rec")  # Ann's, unless it is taken
    page = page_of(read_record(tmp_path / "a.rec"), tmp_path)
    (ann,), (bob,) = page.colours["Ann"], page.colours["Bob"]
    charts = page.content["charts"]
    assert ann != bob == "#2f7de1"
    for lines in (charts["positions"]["data"], charts["gaps"]["data"], charts["traces"]["data"][:12:6]):
        assert [line["line"]["color"] for line in lines] == [ann, bob]
    assert [own["colour"] for own in (*page.content["replay"]["cars"], *page.content["telemetry"])] == [ann, bob] * 2
    save_record(duel.dressed({}, {"Bob": "red; display: none"}), tmp_path / "a.rec")
    with pytest.raises(RacerError, match="colour"):
        read_record(tmp_path / "a.rec")


def test_pages_share_a_library_and_race_nothing(duel, tmp_path, monkeypatch):
    monkeypatch.setattr(TorcsProcess, "__init__", None)
    write_chart_library(library := tmp_path / "plot ly.js")
    out = tmp_path / "races/1.html"
    write_race_report(duel, out, "Heat <1>", library, {"Season": tmp_path / "index.html"})
    assert {"../plot%20ly.js", "../index.html"} <= set(Page(out).links) and "Heat <1>" in Page(out).text
    assert out.stat().st_size < library.stat().st_size / 20


def test_an_opponents_lap_comes_from_the_race_and_any_other_is_labelled(duel, tmp_path, monkeypatch):
    save_record(duel, file := tmp_path / "duel.rec")
    save_record(staged_race({"Cy": lambda time, lead: (0, 50)}, seconds=3), tmp_path / "lone.rec")
    monkeypatch.setattr(TorcsProcess, "__init__", None)
    for choices, rival in (
        ({}, "Bob's lap 1 (not completed, from rest, in this race)"),
        ({"follow": "Bob", "against": "Ann"}, "Ann's lap 1 (not completed, from rest, in this race)"),
        ({"against": tmp_path / "lone.rec"}, "lone.rec's lap 1 (not completed, from rest, driven alone)"),
        ({"against": file}, "duel.rec's lap 1 (not completed, from rest, in another race)"),
    ):
        assert f"against {rival}" in Page(racer.report(file, out=tmp_path / "a.html", **choices)).text


@pytest.fixture(scope="module")
def eventful():
    """The leader runs dry, and the next cuts the first corner and stays a metre ahead of the last."""
    raced = {}

    quick = LocalRunner([entrant_of("g-track-1")], "g-track-1", RaceSettings(1)).pilots[0]

    def leading(state):
        return quick(state) if state.fuel else {"brake": 1}  # or it would coast to the flag

    def cutting(state):
        raced["cutter"] = float(state.raced)
        return in_lane(state, 1.3 if 330 < state.from_start < 560 else 0.3, 85)

    def shadowing(state):
        return in_lane(state, -0.3, 85 + np.clip(5 * (raced.get("cutter", 0) + 10 - state.raced), -30, 12))

    entrants = entrants_of({"Dry": leading, "Cutter": cutting, "Shadow": shadowing})
    return LocalRunner(entrants, "g-track-1", RaceSettings(1, fuel=1)).run()


def test_a_penalty_costs_the_win_and_the_road_order_is_still_shown(eventful, tmp_path):
    page, (_, cutter, shadow) = page_of(eventful, tmp_path), eventful.cars
    assert cutter.time < shadow.time < cutter.time + cutter.penalty
    assert page.column("result", "Driver") == ["Shadow", "Cutter", "Dry"]
    assert page.column("result", "Penalty (s)") == ["–", f"{cutter.penalty:.3f}", "–"]
    assert page.column("result", "Time (s)")[1] == f"+{cutter.time + cutter.penalty - shadow.time:.3f}"
    assert page.tables["by-lap"][2] == ["Cutter", "P1"]
    number = page.column("incidents", "What").index("Cutter void lap: cut corner on the left")
    place, track_pos = page.content["replay"]["incidents"][number]
    assert 350 < place < 560 and track_pos > 1


def test_a_retirement_is_in_the_result_the_incidents_and_the_replay(eventful, tmp_path):
    page, dry = page_of(eventful, tmp_path), eventful.followed
    assert page.column("result", "Time (s)")[2] == "out of fuel"
    number = page.column("incidents", "What").index("Dry retirement: out of fuel")
    stopped = Telemetry(eventful.state_at(0, dry.ended_at))
    assert page.content["replay"]["incidents"][number] == pytest.approx(
        [float(stopped.from_start), float(stopped.track_pos)], abs=0.1
    )
    cars = page.content["replay"]["cars"]
    assert [car["outAt"] for car in cars] == [pytest.approx(dry.ended_at, abs=0.05), None, None]
    assert [car["positions"][-1][1] for car in cars] == [3, 1, 2]
    assert page.content["charts"]["positions"]["data"][0]["x"][-1] == pytest.approx(dry.ended_at, abs=0.05)
