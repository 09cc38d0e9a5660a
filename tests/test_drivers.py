"""Shipped drivers, recovery, exports and recordings."""

import ast
import csv
import json
import re
import subprocess
import sys
from contextlib import closing

import numpy as np
import onnxruntime
import pytest
from helpers import serving, slow

import racer
from racer.algorithms import LEARNERS
from racer.cli import main
from racer.config.schema import Learning, Network
from racer.drivers.driver import Driver
from racer.drivers.shipped import shipped_folder, shipped_names
from racer.policies.shapes import Shapes
from racer.racing.entrants import entrant_of
from racer.racing.other_pilots import PilotWrapper
from racer.racing.replays import ReplayRunner
from racer.racing.runner import LocalRunner, RaceSettings
from racer.records.recording import read_record, save_record
from sim_bridge.pilots.scripted import ScriptedPilot
from sim_bridge.scr.telemetry import GEAR, Telemetry, make_controls
from sim_bridge.torcs.catalog import tracks

UNSEEN = {"g-track-3", "e-track-3", "wheel-2", "street-1", "alpine-2", "ruudskogen"}


def card(name):
    return json.loads((shipped_folder() / name / "card.json").read_text())


def test_every_road_and_dirt_track_has_a_driver_and_the_others_have_cards():
    others = {"allrounder", "camera", "champion", "champion-ow1", "corkscrew-ow1"}
    assert set(shipped_names()) == {name for name, track in tracks().items() if track.category != "oval"} | others
    for name in others:
        assert card(name)["seed"] == racer.load(name).training["seed"]
        assert card(name)["command"].startswith("racer train") and "&&" not in card(name)["command"]
    for driver in map(racer.load, ("allrounder", "champion", "champion-ow1")):
        assert not driver.maps and not UNSEEN & set(driver.tracks)


@pytest.mark.parametrize("track", ["g-track-1", slow("e-track-2"), "dirt-5"])
def test_a_track_driver_is_champions_specialist_with_a_map_and_without_racecraft(track):
    driver = racer.load(track)
    assert [own.name for own in driver.maps] == [track] and not (driver.has_racecraft or driver.goes_anywhere)
    (own,), (champions,) = (racer.evaluate(name, track=track, laps=1, robots=False) for name in (track, "champion"))
    assert own["best_lap"] == pytest.approx(champions["best_lap"], abs=0.05)


def test_track_drivers_share_a_file_but_are_different_entrants_and_a_copy_keeps_its_kind(tmp_path):
    assert len({entrant_of(name).source for name in ("champion", "forza", "eroad", "Forza")}) == 3
    racer.load("champion").save(tmp_path / "forza")
    assert racer.load(tmp_path / "forza").goes_anywhere


@pytest.mark.parametrize("name", ["corkscrew-ow1", slow("allrounder"), "champion", slow("champion-ow1")])
def test_a_shipped_driver_drives_as_its_card_says(name):
    stated = card(name)["races"][0]
    laps = [lap["time"] for lap in stated["laps"][:2]]
    result = racer.evaluate(name, track=stated["track"], laps=len(laps), robots=False)[0]
    # Exact on the card's hardware; another processor's rounding moves a lap a little.
    assert result["finished"] and min(lap["time"] for lap in result["laps"]) == pytest.approx(min(laps), rel=0.01)


def test_a_clock_just_below_zero_at_the_line_is_no_countdown():
    state = Telemetry(Telemetry.blank(1).data[0])
    state.lap_time[...], state.last_lap_time[...], state.speed_x[...] = -1.9e-6, 41.066, 150
    assert ScriptedPilot()(state)[GEAR] > 1


def sabotaged(pilot, start, end, controls):
    class Saboteur(PilotWrapper):
        def __call__(self, state):
            own = pilot(state)
            return controls if state.laps == 0 and start < state.lap_time < end else own

    return Saboteur(pilot)


@pytest.mark.parametrize(
    "driver", ["g-track-1", slow("allrounder"), slow("champion"), slow("champion-ow1"), "scripted"]
)
@pytest.mark.parametrize("steer", [1, -0.3], ids=["spin", "into the wall"])
def test_a_driver_recovers_and_the_void_lap_is_marked(driver, steer):
    runner = LocalRunner([entrant_of(driver)], "g-track-1", RaceSettings(2))
    runner.pilots[0] = sabotaged(runner.pilots[0], 3, 8, make_controls(accel=1, gear=2, steer=steer))
    results = runner.run()
    first, second = results.followed.laps
    assert results.events_of(0, "recovery") and results.followed.outcome == "finished"
    assert (first.valid, second.valid, results.followed.best_lap) == (False, True, second.time)


def test_the_modules_in_an_exported_file_define_no_name_twice(tmp_path):
    main(["export", "champion", "--out", str(file := tmp_path / "entry.py")])
    pasted = ast.parse(file.read_text()).body
    names = [node.name for node in pasted if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    targets = [node.targets[0] for node in pasted if isinstance(node, ast.Assign)]
    targets += [node.target for node in pasted if isinstance(node, ast.AnnAssign)]
    names += [node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)]
    assert not {name for name in names if names.count(name) > 1}  # they share one namespace


def test_the_exported_file_needs_only_numpy_and_drives_the_same_lap(tmp_path):
    main(["export", "corkscrew-ow1", "--out", str(file := tmp_path / "entry.py")])
    assert set(
        re.findall(r"^\s*(?:from|import) (\w+)(?:[\w.]*)(?: import| as|$)", file.read_text(), re.MULTILINE)
    ) - sys.stdlib_module_names == {"numpy"}
    with serving("--track", "corkscrew", "--car", "car1-ow1", "--laps", 1) as (_, (port,)):
        done = subprocess.run(
            [sys.executable, "-I", file, "--port", str(port)], capture_output=True, text=True, timeout=120
        )
    assert done.returncode == 0, done.stderr
    assert float(done.stdout.split()[2]) == pytest.approx(
        racer.evaluate("corkscrew-ow1", laps=1, robots=False)[0]["best_lap"], abs=0.1
    )


@pytest.mark.parametrize(
    ("settings", "network", "discrete", "image"),
    [
        (Learning(), Network(), False, ()),
        (Learning(actors=3), Network(norm="layer", input_clip=2), False, (16, 12, 3)),
        (Learning("dqn", atoms=5, support=(0, 9)), Network(norm="batch"), True, ()),
        (Learning("ppo"), Network(), False, ()),
    ],
)
def test_onnx_gives_the_policys_actions(tmp_path, settings, network, discrete, image):
    shapes = Shapes(600, 3, *([] if discrete else [(-1.0, 0.0, 2.0), (1.0, 1.0, 9.0)]), image=image, stack=2)
    learner = LEARNERS[settings.algorithm](shapes, settings, network, 0)
    for member in (*learner.net.actors, *learner.net.critics):
        member.output.weight.data *= 100
    Driver(policy := learner.policy()).save(tmp_path)
    main(["export", str(tmp_path), "--out", str(tmp_path / "a.onnx")])
    rows = np.random.default_rng(5).standard_normal((20, shapes.inputs), np.float32)
    actions = onnxruntime.InferenceSession(tmp_path / "a.onnx").run(["action"], {"observation": rows})[0]
    np.testing.assert_allclose(actions, shapes.to_env(policy.actions(rows)), atol=1e-4)
    assert np.ptp(actions, axis=0).max() > 0.01


def test_a_race_in_traffic_replays_exactly_and_a_changed_one_does_not(tmp_path, capsys):
    entrants = [entrant_of(name) for name in ("g-track-1", "scripted", "robot:berniw")]
    results = LocalRunner(entrants, "g-track-1", RaceSettings(1, grid=2, noisy=True, seed=3)).run()
    save_record(results, file := tmp_path / "race.rec")
    main(["replay", str(file)])
    ticks = f"{len(results.followed.states):,}"
    assert (
        f"{ticks} of {ticks} ticks replayed exactly on g-track-1. Laps: {results.followed.laps[0].time:.3f}"
        in capsys.readouterr().out
    )
    recording = read_record(file)
    recording.followed.controls[300, 3] += 0.01
    with pytest.raises(racer.RacerError, match="leaves the recording at tick 301"):
        ReplayRunner(recording).run()


def test_a_remote_race_is_recorded_and_exported_with_units(tmp_path, capsys):
    with serving("--laps", 1, "--record", tmp_path / "served.rec") as (server, (port,)):
        main(
            [
                "evaluate",
                "g-track-1",
                "--connect",
                str(port),
                "--laps",
                "1",
                "--record",
                str(file := tmp_path / "race.rec"),
            ]
        )
        assert server.wait(20) == 0
    for recording in (file, tmp_path / "served.rec"):  # as the client saw it, and as the server did
        main(["replay", str(recording)])
        assert re.search(r"(\d,\d{3}) of \1 ticks replayed exactly", capsys.readouterr().out)
    main(["replay", str(file), "--csv", str(tmp_path / "race.csv")])
    with closing((tmp_path / "race.csv").open()) as text:
        rows = list(csv.DictReader(text))
    assert (rows[0]["curLapTime [s]"], rows[0]["control_accel [0..1]"], rows[0]["fouls"]) == ("-0.982", "1", "")
    assert max(float(row["speedX [km/h]"]) for row in rows) > 200
