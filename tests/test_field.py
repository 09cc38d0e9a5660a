"""Who gets which car and which name, wherever a race is made."""

import json
import shutil
from contextlib import closing
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from helpers import DATA, ROOT, run_racer, serving

import racer
from racer.cli import main
from racer.racing.entrants import entrant_of, entrants_of
from racer.records.recording import read_record
from sim_bridge.field.seats import Garage, line_up
from sim_bridge.multi_agent import parallel_env
from sim_bridge.notices import warn_once
from sim_bridge.scr.telemetry import Telemetry

SOFT_SPRINGS = DATA / "soft_springs.xml"
MINE = ROOT / "examples/mine.py"


@pytest.fixture(autouse=True)
def every_warning_again():
    warn_once.cache_clear()


def field(followed, *opponents, grid=1, **garage):
    return line_up([entrant_of(followed)], entrants_of(opponents), grid, Garage(**garage))


def cars(*arguments, **named):
    return [seat.car for seat in field(*arguments, **named).seats]


def test_everyone_gets_the_followed_drivers_car(caplog):
    assert cars("champion-ow1", "inferno", "scripted", MINE, lambda state: {}, grid=3) == ["car1-ow1"] * 5
    assert cars("robot:inferno:2", "scripted") == ["p406"] * 2
    assert cars("champion", "champion-ow1", "tita", car="p406") == ["p406"] * 3
    assert not caplog.text


def test_a_mixed_field_is_said_in_a_line(caplog):
    assert cars("champion-ow1", "champion", "bt", "tita") == [
        "car1-ow1",
        "car1-trb1",
        "car1-stock1",
        "car1-ow1",
    ]
    (line,) = caplog.messages
    assert "mixed" in line and "champion-ow1, robot:tita in car1-ow1" in line and "champion in car1-trb1" in line


def test_a_saved_driver_keeps_its_setup_and_fuel_in_its_own_car_only():
    light = replace(racer.load("g-track-1"), fuel=20.0, setup="<params name='x'/>")
    assert [(entry.fuel, bool(entry.setup)) for entry in field(light, light, "scripted", fuel=30).grid] == [
        (30, True),
        (20, True),
        (None, False),
    ]
    assert [(entry.fuel, entry.setup) for entry in field(light, light, car="p406").grid] == [(None, "")] * 2


def test_every_car_has_a_name_of_its_own(tmp_path):
    for team in ("red", "blue"):
        (tmp_path / team / "src").mkdir(parents=True)
        shutil.copy(MINE, tmp_path / team / "src/client.py")
    red, blue = (str(tmp_path / team / "src/client.py") for team in ("red", "blue"))
    names = field(
        "scripted", red, f"client:python {blue} --port={{port}}", "scripted", "bt", "bt", f"Ann Lee={red}"
    ).names
    assert names == ["scripted", "red/client", "blue/client", "scripted 2", "robot:bt", "robot:bt 2", "Ann Lee"]
    assert field("scripted", "scripted=bt").names == ["scripted 2", "scripted"]
    assert [entrant.name for entrant in entrants_of({"a=b": "bt"})] == ["a=b"]


def test_a_folder_with_an_equals_sign_is_no_name(tmp_path, monkeypatch):
    racer.load("g-track-1").save(tmp_path / "rate=0.1")
    monkeypatch.chdir(tmp_path)
    assert field("rate=0.1", "low=rate=0.1").names == ["rate=0.1", "low"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate a=scripted --opponents a=bt", "Two cars are called a"),
        ("evaluate =scripted", "NAME=DRIVER"),
        ("evaluate scripted --opponents" + " scripted" * 10, "11 cars that are not robots"),
        ("serve --port 0 --cars 10 --opponents scripted", "11 cars that are not robots"),
        ("evaluate robot:bt --fuel 10", "chooses its own set-up and fuel"),
        ("evaluate scripted --fuel 500", "outside the limits of car1-trb1"),
        ("evaluate scripted --fuel -1", "a number of litres"),
        ("evaluate scripted --setup nothing.xml", "nothing.xml"),
        ("evaluate scripted --fuel 10 --connect 3001", "set in the server's own race"),
        ("serve --port 0 --vtorcs --opponents scripted", "Name robots"),
        (f"evaluate scripted --opponents {DATA}/formats/race-1.rec", "is a recording"),
        (f"train --opponents {DATA}/formats/race-1.rec --steps 10", "is a recording"),
    ],
)
def test_a_field_that_cannot_be_is_refused(refused, arguments, message):
    assert message in refused(*arguments.split())


def test_setup_and_fuel_reach_the_car_in_a_race_and_on_a_server(tmp_path, capsys):
    garage = ["--car", "car1-ow1", "--setup", str(SOFT_SPRINGS), "--fuel", "12", "--laps", "1"]
    main(["evaluate", "scripted", *garage, "--no-robots", "--record", str(tmp_path / "a.rec")])
    soft = read_record(tmp_path / "a.rec").followed
    (stock,) = racer.evaluate("scripted", car="car1-ow1", fuel=12, laps=1, robots=False)
    assert soft.finished and soft.best_lap != stock["best_lap"] and 11.9 < Telemetry(soft.states).fuel[0] <= 12
    with serving(*garage, "--timeout-ms", 0) as (_, (port,)):
        assert racer.evaluate("scripted", connect=str(port), laps=1)[0]["best_lap"] == soft.best_lap


@pytest.mark.slow
def test_a_server_races_its_client_against_any_driver_as_evaluate_does():
    race = ("--laps", 1, "--opponents", "quick=g-track-1", "bt", MINE, "--grid", 3)
    local = json.loads(run_racer("evaluate", "scripted", *race, "--no-robots", "--json").stdout)
    with serving(*race, "--timeout-ms", 0, "--json") as (server, (port,)):
        racer.evaluate("scripted", connect=str(port), laps=1)
        served = json.loads(server.communicate(timeout=60)[0])
    assert [row["driver"] for row in served["standings"]] == ["quick", "bt", f"port {port}", "mine"]
    assert [row["laps"] for row in served["standings"]] == [row["laps"] for row in local["standings"]]
    assert [event["kind"] for event in served["events"]] == [event["kind"] for event in local["events"]]


def test_a_servers_own_pilots_start_again_when_a_client_restarts_the_race():
    gaps = []
    with (
        serving("--opponents", "g-track-1", "--grid", 2, "--timeout-ms", 0) as (_, (port,)),
        closing(gymnasium.make("sim_bridge/Torcs-v0", connect=str(port))) as env,
    ):
        for _ in range(2):
            env.reset()
            for _ in range(30):
                env.step([0, 0])
            gaps.append(float(env.unwrapped.telemetry.opponents.min()))
    assert gaps[0] == gaps[1] > 30


class Counting:
    """Drives off after so many ticks, which it must count for one car and one race."""

    def __init__(self):
        self.ticks = 0

    def __call__(self, state):
        self.ticks += 1
        return {"accel": 1} if self.ticks > 50 else {"brake": 1}


@pytest.mark.parametrize(
    "opponent",
    ["scripted", str(MINE), "g-track-1", "bt", Counting()],
    ids=["scripted", "file", "saved", "robot", "object"],
)
def test_any_driver_is_an_opponent_in_an_environment(opponent):
    with closing(gymnasium.make_vec("sim_bridge/Torcs-v0", 2, opponents=[opponent], grid=2, crawl_speed=0)) as env:
        gaps = []
        for _ in range(2):
            env.reset(seed=0)
            for _ in range(30):
                env.step(np.tile([0, -1], (2, 1)))
            gaps += env.telemetry.opponents.min(1).tolist()
    assert len(set(gaps)) == 1 and gaps[0] > 16


def test_a_pilot_drives_the_other_car_of_a_parallel_environment():
    def parked(state):
        return {"brake": 1}

    with closing(parallel_env(cars=2, opponents=[parked], grid=2)) as env:
        env.reset(seed=0)
        positions = [env.step(dict.fromkeys(env.agents, (0, 1)))[-1]["car_0"]["position"] for _ in range(20)]
    assert (positions[0], positions[-1]) == (2, 1)
