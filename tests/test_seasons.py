"""Seasons in real TORCS, with teams that fail in every way."""

import csv
import json
import re
import shutil
from contextlib import ExitStack

import pytest
from helpers import RACER, ROOT, alive, background, family, slow, until

import racer
from racer.consent import trusting
from racer.racing import parallel
from racer.racing.replays import ReplayRunner
from racer.records.recording import read_record
from racer.seasons.folder import SeasonFolder
from racer.seasons.running import SeasonRun, run_season
from racer.seasons.season import read_season
from racer.seasons.team_log import HEAD, TAIL
from racer.seasons.team_pilot import RETIRE, TeamPilot
from sim_bridge.scr.telemetry import META, STEER, Telemetry

MINE = (ROOT / "examples/mine.py").read_text()
CLIENT = ROOT / "examples/season/relay/client.py"
CRAWLER = """
def drive(state):
    return {"steer": 2 * state.angle - 0.3 * state.track_pos, "accel": 0.5 * (state.speed_x < 60), "gear": 1}
"""


def failing(action, tick):
    return f"""{MINE}
import ctypes, os, random, re, sys, time
ticks, steady = 0, drive
def drive(state):
    global ticks
    ticks += 1
    if ticks >= {tick}:
        {action}
    return steady(state)
"""


def season_of(folder, teams, programs=(), tracks=("e-track-5",), settings=""):
    for name, text in dict(programs).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    lines = ['car = "car1-trb1"', f"tracks = {json.dumps(tracks)}", "laps = 1", settings, "[teams]"]
    lines += [f"{json.dumps(name)} = {json.dumps(driver)}" for name, driver in teams.items()]
    (file := folder / "season.toml").write_text("\n".join(lines))
    return file


def table(results):
    return [(row["team"], row["points"]) for row in results["standings"]]


def prepared(stack, file, name="a"):
    with trusting():
        season = read_season(file)
    stack.enter_context((pilot := TeamPilot(season.teams[name])).prepared(season, season.tracks[0], 0))
    return pilot


def standing_car():
    return Telemetry(Telemetry.blank(1).data[0])


@pytest.mark.parametrize(
    ("action", "reason", "logged"),
    [
        ("while True: pass", "hung", "driver.py"),
        ("ctypes.string_at(0)", "crashed: Segmentation fault", "driver.py"),
        ("while True: print('x' * 999)", "flooded", "bytes are left out"),
        slow("time.sleep(999)", "hung", "driver.py"),
        slow("time.sleep(0.6)", "too slow", "too slow"),
        slow("re.match('(a*)*b', 'a' * 99)", "hung", "driver.py"),
        slow("os.write(2, b'x' * 300_000)", "flooded", "bytes are left out"),
        slow("print('bye \\x1b[2J'); os._exit(3)", "ended with status 3", "bye \\x1b[2J"),
        slow("sys.exit()", "raised SystemExit", "driver.py"),
        slow("raise KeyboardInterrupt", "KeyboardInterrupt", "driver.py"),
        slow("input()", "raised EOFError", "driver.py"),
        slow("return {'steer': float('nan')}", "finite numbers", "nan"),
        slow("return {'meta': 1}", "restart", "restart"),
    ],
)
def test_a_failing_program_retires_its_car_and_is_ended(action, reason, logged, tmp_path):
    file = season_of(tmp_path, {"a": "a/driver.py"}, {"a/driver.py": failing(action, 3)}, settings="reply_seconds = 1")
    before = set(family())
    with ExitStack() as stack:
        pilot = prepared(stack, file)
        metas = [pilot(standing_car())[META] for _ in range(12)]
        assert not any(map(alive, set(family()) - before))
    assert metas[:2] == [0, 0] and metas[-1] == RETIRE and reason in pilot.reason
    assert logged in pilot.log.text() and len(pilot.log.text()) < HEAD + TAIL + 100


@pytest.mark.parametrize(
    ("driver", "text", "reason"),
    [
        ("a.py", "while True: pass", "hung"),
        slow("a.py", "def drive(:", "SyntaxError"),
        slow("a.py", "import no_such_module", "raised ModuleNotFoundError"),
        slow("a.py", "steer = 0", "no function drive"),
        slow("client:python3 a.py {port}", "import time; time.sleep(999)", "hung"),
        slow("client:python3 a.py {port}", "raise SystemExit(4)", "status 4"),
        ("client:no-such-program", "", "names no program"),
        ("runs/none", "", "Unknown driver 'runs/none'. There is no such file or folder."),
    ],
)
def test_a_program_that_cannot_start_says_why(driver, text, reason, tmp_path):
    file = season_of(tmp_path, {"a": driver}, {"a.py": text}, settings="start_seconds = 2")
    with ExitStack() as stack:
        assert reason in prepared(stack, file).reason


def test_several_clients_share_the_fixed_port(tmp_path):
    programs = {"left.py": CLIENT.read_text(), "right.py": CLIENT.read_text().replace("= 0.35", "= -0.35")}
    file = season_of(tmp_path, {name: f"client:python3 {name}" for name in programs}, programs)
    with ExitStack() as stack:
        pilots = [prepared(stack, file, name) for name in programs]
        steering = [pilot(standing_car())[STEER] for _ in range(3) for pilot in pilots]
    assert steering == pytest.approx([0.14, -0.14] * 3), [pilot.reason for pilot in pilots]


def test_a_season_goes_on_without_its_broken_teams_and_never_keeps_a_stale_race(tmp_path):
    writes_and_raises = failing("open('telemetry.csv', 'a').write('row'); raise ValueError('<b>oops')", 300)
    teams = {"<script>": "berniw", "=cmd": "a/driver.py", "../x": "none.py"}
    file, out = season_of(tmp_path, teams, {"a/driver.py": writes_and_raises}), tmp_path / "out"
    results = racer.league(file, out, trust=True)
    assert results == json.loads((out / "results.json").read_text())
    assert table(results) == [("<script>", 25), ("=cmd", 0), ("../x", 0)]
    assert [row["rounds"][0]["outcome"] for row in results["standings"]] == ["finished", "retired", "did not start"]
    assert [row["team"] for row in csv.DictReader((out / "standings.csv").open())] == ["<script>", "'=cmd", "../x"]

    final = results["rounds"][0]["final"]
    retired = final["results"][1]
    assert retired["position"] is None and retired["reason"] == "Its program raised ValueError: <b>oops"
    assert "driver.py" in (out / retired["log"]).read_text()
    record = read_record(out / final["recording"])
    assert len(record.cars[1].states) < 600 < len(record.cars[0].states)  # TORCS has taken it off the road
    assert [car.outcome for car in ReplayRunner(record).run().cars] == ["finished", "retired"]

    page = (out / "index.html").read_text()
    assert "<script>" not in page and "<b>oops" not in page and "&lt;script&gt;" in page
    links = set(re.findall(r'href="([\w./-]+)"', page))
    assert all((out / link).is_file() for link in links)
    assert {out / link for link in links} >= set(out.glob("races/*.html")) and len(list(out.glob("races/*.html"))) == 3

    def raced_again():
        new = []
        with trusting():
            run_season(file, out, lambda season, race, is_old: is_old or new.append(race.fixture.title))
        return new

    assert raced_again() == []  # although the team has written to its folder
    (notes := out / "races/round-1-final.mp4").write_text("the user's")
    (tmp_path / "a/driver.py").write_text("import helper")
    del teams["../x"]
    season_of(tmp_path, teams)
    assert raced_again() == ["Qualifying of =cmd", "Final"]
    assert "../x" not in (out / "results.json").read_text() and len(list(out.glob("races/*.json"))) == 3
    assert notes.exists() and len(list(out.glob("races/*.rec"))) == 2


def test_a_resumed_season_names_the_file_that_is_the_cause(tmp_path, caplog):
    teams = {"Red": "red/driver.py", "Blue": "client:python3 blue/client.py"}
    file = season_of(tmp_path, teams, {"Dockerfile": "", "common.py": ""})

    def causes():
        caplog.clear()
        with trusting():
            SeasonRun(read_season(file), SeasonFolder(tmp_path / ".out"), print)
        return [message.partition("since ")[2] for message in caplog.messages]

    (tmp_path / ".out").mkdir()
    assert causes() == []
    season_of(tmp_path, teams, {"red/driver.py": MINE, "red/old.py": "", "blue/client.py": ""})
    assert causes() == ["red/driver.py is new.", "blue/client.py is new."]
    (tmp_path / "red/old.py").unlink()
    (tmp_path / "blue/client.py").write_text("pass")
    assert causes() == ["red/old.py is gone.", "blue/client.py has changed."]


def test_a_season_warns_of_a_driver_that_was_trained_for_another_race(tmp_path, caplog):
    teams = {"Green": "corkscrew-ow1", "House": "champion"}
    read_season(season_of(tmp_path, teams, tracks=("corkscrew", "forza")))
    assert caplog.messages == [
        "The driver of Green was trained in car1-ow1, so it may crash in car1-trb1.",
        "The driver of Green was trained only on corkscrew, so it may crash on forza.",
    ]


def test_the_page_says_that_a_finisher_was_lapped(tmp_path):
    file = season_of(tmp_path, {"quick": "berniw", "slow": "slow/driver.py"}, {"slow/driver.py": CRAWLER})
    file.write_text(file.read_text().replace("laps = 1", "laps = 2\nqualifying_laps = 1"))
    lapped = racer.league(file, tmp_path / "out", trust=True)["rounds"][0]["final"]["results"][1]
    assert lapped["position"] == 2 and len(lapped["laps"]) == 1
    page = (tmp_path / "out/index.html").read_text()
    assert "+1 lap" in page


@pytest.mark.slow
def test_a_team_that_is_edited_in_mid_season_races_anew(tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "usable_cores", lambda: 1)
    file = season_of(tmp_path, {"a": "a/driver.py"}, {"a/driver.py": "from gains import *", "a/gains.py": MINE})
    with trusting():
        results = run_season(file, tmp_path / "out", lambda *told: (tmp_path / "a/gains.py").write_text("1 / 0"))
    assert results["rounds"][0]["qualifying"][0]["outcome"] == "did not start" and table(results) == [("a", 0)]
    assert not list((tmp_path / "out").glob("races/*.rec"))


@pytest.mark.slow
def test_the_example_season(tmp_path):
    results = racer.league(ROOT / "examples/season/season.toml", tmp_path, trust=True)
    assert sum(points for _, points in table(results)) == 2 * (25 + 18 + 15 + 12)
    final = read_record(tmp_path / results["rounds"][0]["final"]["recording"])
    assert [car.name for car in final.cars if car.livery] == ["Careful"]
    assert final.events_of(final.names.index("Careful"), "pass")  # for the film of the teacher's guide
    assert {team for team, _ in table(results)[:2]} == {"Network", "Robot"}


@pytest.mark.slow
def test_a_team_that_draws_random_numbers_races_alike_on_one_core(tmp_path, monkeypatch):
    dice = failing("return steady(state) | {'accel': random.random() * (state.speed_x < 120)}", 1)
    file = season_of(tmp_path, {"a": "a/driver.py", "b": "bt"}, {"a/driver.py": dice}, settings="noisy = true")
    results = racer.league(file, tmp_path / "first", trust=True)
    monkeypatch.setattr(parallel, "usable_cores", lambda: 1)
    assert racer.league(file, tmp_path / "second", trust=True) == results


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_twelve_teams_on_two_tracks_resume_after_a_kill_to_the_same_table(tmp_path):
    robots = ["berniw", "bt", "inferno", "lliaw", "olethros", "tita"]
    teams = {robot: robot for robot in robots} | {
        "<script>": "champion",
        "all": "allrounder",
        "slow": "scripted",
        "missing": "none.py",
    }
    programs = {"raises/a.py": failing("1 / 0", 400), "hangs/a.py": failing("while True: pass", 400)}
    teams |= {name.partition("/")[0]: name for name in programs}
    file = season_of(tmp_path, teams, programs, ("e-track-5", "g-track-1"), "reply_seconds = 2")
    whole = racer.league(file, tmp_path / "whole", trust=True)
    assert [len(round["heats"]) for round in whole["rounds"]] == [2, 2]
    assert set(table(whole)[-3:]) == {("raises", 0), ("hangs", 0), ("missing", 0)}
    winner = whole["rounds"][0]["final"]["results"][0]["team"]
    assert next(row for row in whole["standings"] if row["team"] == winner)["rounds"][0]["points"] == 25

    out = shutil.copytree(tmp_path / "whole", tmp_path / "killed", ignore=shutil.ignore_patterns("*heat*", "*final*"))
    with background(*RACER, "league", file, "--out", out, "--trust") as process:
        until(lambda: list(out.glob("races/*heat*.json")), 600)
        offspring = family(process.pid)
    until(lambda: not any(map(alive, offspring)))
    assert not (out / "results.json").exists()
    assert racer.league(file, out, trust=True) == whole
