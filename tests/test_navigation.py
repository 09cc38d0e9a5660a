"""A track that nobody names."""

import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from helpers import serving
from test_eyes import mirrored_map

import racer
from racer.cli import main
from racer.outputs.export.standalone_arguments import parse_arguments
from racer.outputs.export.standalone_maps import map_file, read_map
from racer.piloting.locating import NavigatingPilot
from racer.racing.entrants import entrant_of
from racer.racing.runner import LocalRunner, RaceSettings
from sim_bridge.torcs.catalog import find_track
from sim_bridge.torcs.race import ScrCar
from sim_bridge.torcs.survey import survey

UNKNOWN = "generated-101"  # which champion has not trained on


def map_of(track):
    return survey(find_track(track), ScrCar("car1-trb1")).map


def told_nothing(track, known, **settings):
    driver = racer.load("champion")
    runner = LocalRunner([entrant_of(driver)], track, RaceSettings(1, **settings))
    runner.pilots[0] = NavigatingPilot(driver.policy, driver.interface, driver.car_spec, known, driver.track_limit)
    return runner.run().followed, runner.pilots[0]


def test_noisy_range_finders_give_a_map_of_a_track_that_only_mirrors_a_known_one():
    true = map_of(UNKNOWN)
    result, pilot = told_nothing(UNKNOWN, [mirrored_map(true)], noisy=True)
    own, places = pilot.own_map, true.distances
    assert result.outcome == "finished" and not pilot.recognised_track
    assert (own.length, own.column("width")[0]) == pytest.approx((true.length, true.column("width")[0]), abs=0.2)
    turns, true_turns = (track.at("heading", places + 40) - track.at("heading", places) for track in (own, true))
    assert np.abs(turns - true_turns).mean() < 0.03 < np.abs(true_turns).mean() / 5
    gap = np.hypot(*(own.column(name)[-1] - own.column(name)[0] for name in "xy"))
    assert gap == pytest.approx(2, abs=0.05)  # the lap closes


def test_a_known_track_is_recognised_and_driven_as_if_it_had_been_named():
    named = racer.evaluate("champion", track="g-track-1", laps=1, robots=False)[0]
    longer = replace(map_of("g-track-1"), name="longer", length=map_of("g-track-1").length + 1)
    result, pilot = told_nothing("g-track-1", [longer, map_of("aalborg"), map_of("g-track-1")])
    assert pilot.recognised_track == "g-track-1" and result.time == pytest.approx(named["laps"][0]["time"], rel=0.02)


def test_an_entry_keeps_the_map_of_its_warm_up_for_the_race(tmp_path):
    main(["export", "champion", "--out", str(tmp_path / "entry.py")])
    times = []
    for stage in (0, 2):
        with serving("--track", UNKNOWN, "--laps", 1) as (_, (port,)):
            words = [f"port:{port}", "id:championship2010", "maxEpisodes:1", f"stage:{stage}", "trackName:../a b"]
            done = subprocess.run(
                [sys.executable, "-I", "entry.py", *words], cwd=tmp_path, capture_output=True, text=True
            )
        assert done.returncode == 0 and not done.stderr, done.stderr
        times.append(float(re.match(r"lap 1: ([\d.]+)", done.stdout)[1]))
    assert times[1] < 0.97 * times[0] and {file.name for file in tmp_path.iterdir()} == {"entry.py", "___a_b.map.npz"}


def test_flags_and_the_championships_words_mean_the_same():
    words = parse_arguments("host:::1 port:3002 id:x maxEpisodes:2 maxSteps:9 stage:1 track:-t".split())
    flags = parse_arguments("--host ::1 -p 3002 --id x --episodes 2 --steps 9 --stage 1 --track=-t".split())
    assert words == flags and parse_arguments(["--track", "port:1"]).port == 3001
    with pytest.raises(SystemExit):
        parse_arguments(["prot:3001"])


def test_a_damaged_map_is_named_and_does_not_stop_the_entry(tmp_path, capsys):
    (file := tmp_path / map_file("secret")).write_bytes(b"PK\3\4 cut off")
    assert read_map(file) == [] and "secret.map.npz" in capsys.readouterr().err
