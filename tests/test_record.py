"""The record of a race: outcomes, events, and the recording that holds them."""

import json
from dataclasses import replace

import numpy as np
import pytest

import racer
from racer.cli import main
from racer.racing.entrants import entrant_of, entrants_of
from racer.racing.runner import LocalRunner, RaceSettings
from racer.racing.ticks import StopRace
from racer.records.events import with_events
from racer.records.record import CarRecord, Record
from racer.records.recording import read_record, save_record
from racer.records.summary import summary_of
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.torcs.process import TorcsProcess
from sim_bridge.torcs.results import Lap, Result, after_penalties


def parked(state):
    return {"brake": 1}


def crawling(state):
    return {"steer": 2 * state.angle - 0.3 * (state.track_pos + 0.8), "accel": 0.3 if state.speed_x < 20 else 0}


def creeping(state):
    """It reaches the line only after the winner has finished."""
    return crawling(state) if state.lap_time > 38 else parked(state)


@pytest.mark.parametrize("opponent", [parked, crawling, creeping])
def test_a_car_that_ends_no_lap_has_not_finished(opponent):
    (race,) = racer.evaluate("champion-ow1", track="g-track-1", opponents=[opponent], laps=1, robots=False)
    winner, other = race["standings"]
    assert (winner["outcome"], winner["position"]) == ("finished", 1)
    assert (other["car"], other["outcome"], other["position"], other["gap"]) == ("car1-ow1", "did not finish", 2, None)


def test_a_lapped_car_that_takes_the_flag_has_finished():
    (race,) = racer.evaluate("g-track-1", opponents=["scripted"], laps=2, robots=False)
    assert [(row["outcome"], len(row["laps"])) for row in race["standings"]] == [("finished", 2), ("finished", 1)]


@pytest.mark.parametrize("outcome", ["out of fuel", "eliminated", "wrecked", "did not finish", "stopped"])
def test_a_penalty_never_puts_a_finisher_behind_a_car_that_has_not_finished(outcome):
    finisher = Result((Lap(42, True), Lap(40, False)), "finished", 0, 200, 1, 0.7)
    quicker = Result((Lap(38, True),), outcome, 0, 200, 2, 0)
    assert [car.position for car in after_penalties([finisher, quicker])] == [1, 2]


def test_running_out_of_fuel_is_a_retirement_behind_the_finishers():
    (race,) = racer.evaluate("g-track-1", fuel=1.6, laps=2, opponents=["bt"], robots=False)
    assert (race["outcome"], race["position"], len(race["laps"]), race["standings"][0]["gap"]) == (
        "out of fuel",
        2,
        1,
        None,
    )
    (retirement,) = [event for event in race["events"] if event["kind"] == "retirement"]
    assert (retirement["cars"], retirement["cause"], retirement["lap"]) == (["g-track-1"], "out of fuel", 2)
    assert race["laps"][0]["time"] < retirement["time"] < 120


def test_what_befalls_a_car_after_its_flag_does_not_count():
    careful = LocalRunner([entrant_of("g-track-1")], "g-track-1", RaceSettings(1)).pilots[0]

    def celebrating(state):
        return {"accel": 1, "gear": 4, "steer": -0.05} if state.laps else careful(state)

    record = LocalRunner(entrants_of([celebrating, "robot:bt"]), "g-track-1", RaceSettings(1)).run()
    assert np.abs(Telemetry(record.followed.states).track_pos).max() > 1.5 and record.followed.finished
    assert not record.events and record.followed.damage == 0


def test_a_contact_has_its_cars_place_closing_speed_and_damage():
    def forwards(state):
        return {"accel": 0.4, "steer": state.angle}

    def stop(state, controls):
        if state.lap_time > 6:
            raise StopRace

    # The third seat is in line with the first.
    record = LocalRunner(
        entrants_of({"hit": parked, "aside": parked, "hitting": forwards}), "g-track-1", RaceSettings(1)
    )
    record = record.run([stop])
    contact = next(event for event in summary_of(record)["events"] if event["kind"] == "contact")
    hit, _, hitting = (Telemetry(car.states) for car in record.cars)
    before = np.searchsorted(record.clock, contact["time"]) - 1
    assert contact["cars"] == ["hitting", "hit"] and contact["lap"] == 1
    assert contact["place"] == pytest.approx(hitting.from_start[before], abs=0.2)
    assert contact["closing_speed"] == pytest.approx(hitting.speed_x[before], abs=1) and contact["closing_speed"] > 20
    assert (
        contact["damages"] == [hitting.damage[-1], hit.damage[-1]] and contact["damage"] == sum(contact["damages"]) > 0
    )


def made_up_race(*distances):
    """On a lap of g-track-1, with a tick a second."""
    track, cars = racer.load("g-track-1").maps[0], []
    for metres in distances:
        states = Telemetry.blank(len(metres))
        states.from_start[:], states.laps[:] = np.mod(metres, track.length), np.maximum(metres, 0) // track.length
        cars.append(
            CarRecord((), "finished", 0, 0, 1, name="", car="", states=states.data, controls=states.data[:, :7])
        )
    return with_events(Record(tuple(cars), 0, np.arange(len(metres), dtype=float), (), {}, "", "", track, True))


def test_a_pass_and_a_repass_are_told_and_running_side_by_side_is_not():
    leader = np.arange(-25, 975, 100)
    lead = np.array([-10, 1, -1, 2, 6, 3, -2, -8, -3, -1])
    events = made_up_race(leader, leader + lead).events
    assert [(event.kind, event.time, event.cars, event.place) for event in events] == [
        ("pass", 3, (1, 0), 277),
        ("pass", 6, (0, 1), 575),
    ]


def test_a_narrow_win_is_a_pass_and_lapping_is_none():
    leader = np.arange(-25, 4975, 500)
    assert [event.cars for event in made_up_race(leader, leader + np.array([-10] * 9 + [1])).events] == [(1, 0)]
    assert not made_up_race(leader, np.linspace(-35, 900, 10)).events


@pytest.fixture(scope="module")
def eventful(tmp_path_factory):
    """A careless driver with a track limit of its own, among robots."""
    driver = racer.load("g-track-1")
    driver = replace(driver, interface=replace(driver.interface, steering_fade=0), track_limit=1.1)
    record = LocalRunner(entrants_of([driver, "bt", "berniw"]), "g-track-1", RaceSettings(1, grid=2)).run()
    save_record(record, file := tmp_path_factory.mktemp("record") / "race.rec")
    return record, file


def test_the_record_has_every_car_and_accounts_for_all_damage_and_positions(eventful):
    record, _ = eventful
    passes = [event.cars for event in record.events if event.kind == "pass"]
    for seat, car in enumerate(record.cars):
        states = Telemetry(car.states[record.racing_ticks(seat)])
        assert states.raced[-1] == pytest.approx(record.track_map.length + 25 + 10 * seat, abs=2)
        hits = record.events_of(seat, "contact", "wall", "ground")
        assert sum(hit.details["damages"][hit.cars.index(seat)] for hit in hits) == car.damage
        gained = sum(passer == seat for passer, _ in passes) - sum(passed == seat for _, passed in passes)
        assert seat + 1 - gained == car.position
    assert passes and record.followed.damage


def test_a_recording_tells_its_race_without_driving_it_again(eventful, tmp_path, monkeypatch, capsys):
    record, file = eventful
    monkeypatch.setenv("RACER_TORCS", str(tmp_path))
    monkeypatch.setattr(TorcsProcess, "__init__", None)
    main(["evaluate", str(file), "--json"])
    assert json.loads(capsys.readouterr().out) == json.loads(json.dumps(summary_of(record)))
    page = racer.report(file, out=tmp_path / "a.html").read_text()
    assert page.count("<br>recovery: ") == summary_of(record)["recoveries"] > 1


def test_a_replay_keeps_the_recoveries(eventful, tmp_path):
    record, file = eventful
    main(["evaluate", str(file), "--no-robots", "--record", str(tmp_path / "again.rec")])
    assert read_record(tmp_path / "again.rec").events == record.events


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--track forza", "cannot teach forza in car1-trb1"),
        ("--car car1-ow1", "cannot teach g-track-1 in car1-ow1"),
        ("--track g-track-1 forza", "No recording is of forza"),
    ],
)
def test_a_recording_teaches_only_its_own_track_and_car(eventful, refused, arguments, message):
    assert message in refused("imitate", eventful[1], *arguments.split())


def test_a_robot_teaches_only_in_a_car_that_it_has(refused):
    assert "has no car1-ow1" in refused("imitate", "bt", "--car", "car1-ow1")


def test_a_table_is_no_teacher_and_is_not_called_damaged(refused, tmp_path):
    (tmp_path / "laps.csv").write_text("lap,time\n1,40.5\n")
    message = refused("imitate", "laps.csv")
    assert "a recording made with --record" in message and "damaged" not in message
