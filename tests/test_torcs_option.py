"""--torcs, in the commands, the environments, a driver's file and a recording."""

import json
import shutil
from contextlib import closing
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from helpers import DATA, DEFAULT_DRIVER, slow
from test_torcs_versions import own_torcs

import racer
from racer.cli import main
from racer.consent import requests_in

BOTH = ("1.3.7", "1.3.4")


def printed(capsys, *words):
    main([str(word) for word in words])
    return capsys.readouterr().out


def test_a_real_servers_laps_are_matched_and_a_recording_keeps_its_torcs(tmp_path, capsys):
    """wtorcs.exe times this lap from rest at 63.494 s."""
    race = (DATA / "drivers/corkscrew-ow1", "--laps", 1, "--no-robots", "--json")
    summary = json.loads(printed(capsys, "evaluate", *race, "--torcs", "1.3.4", "--record", tmp_path / "a.rec"))
    assert summary["torcs"] == "1.3.4" and summary["best_lap"] == pytest.approx(63.494, abs=0.25)
    assert "TORCS 1.3.4" in printed(capsys, "evaluate", tmp_path / "a.rec", "--no-robots")
    main(["replay", str(tmp_path / "a.rec")])  # it refuses a race that goes otherwise


def test_a_driver_races_on_what_it_was_trained_for_unless_told_otherwise(tmp_path, capsys):
    """The patched 1.3.4 times this lap at 39.542 s."""
    replace(racer.load(DEFAULT_DRIVER), torcs=BOTH).save(tmp_path)
    table = printed(capsys, "evaluate", tmp_path, "--laps", 1, "--no-robots", "--torcs", *BOTH)
    newer, older = (float(table.partition(f"Laps on g-track-1 (TORCS {torcs}): ")[2][:6]) for torcs in BOTH)
    assert older == pytest.approx(39.542, abs=0.05) and newer < older - 0.1
    replace(racer.load(DEFAULT_DRIVER), torcs=BOTH[::-1]).save(tmp_path)
    (untold,) = racer.evaluate(tmp_path, laps=1, robots=False)
    assert untold["best_lap"] == older
    assert racer.load("g-track-1").torcs == BOTH and racer.load("e-track-2").torcs == ("1.3.7",)
    assert {racer.load(file).torcs for file in (DATA / "formats").rglob("driver*.safetensors")} >= {("1.3.7",)}


@pytest.mark.slow
def test_the_third_lap_of_g_track_1_is_that_of_wtorcs():
    (race,) = racer.evaluate(DEFAULT_DRIVER, laps=3, robots=False, torcs="1.3.4")
    assert race["laps"][2]["time"] == pytest.approx(36.23, abs=0.25)


def test_an_environment_shares_its_cars_among_the_versions_and_a_reset_changes_them():
    def driven(env, **options):
        env.reset(seed=0, options=options)
        for _ in range(30):
            env.step(np.tile(np.float32([0.1, 1]), (2, 1)))
        return env.unwrapped.telemetry.track_pos.tolist()

    with closing(gymnasium.make_vec("sim_bridge/Torcs-v0", 2, torcs=BOTH, track_limit=10)) as env:
        newer, older = driven(env)
        assert newer != older and len(set(env.unwrapped.maps)) == 1
        assert driven(env, torcs="1.3.4") == [older, older]


@pytest.mark.parametrize("end_on_foul", [True, False])
def test_an_episode_on_1_3_4_ends_on_what_would_void_a_qualifying_lap_if_asked_to(end_on_foul):
    settings = {"torcs": "1.3.4", "track_limit": 10, "damage_limit": 5000, "end_on_foul": end_on_foul}
    with closing(gymnasium.make("sim_bridge/Torcs-v0", **settings)) as env:
        env.reset(seed=0, options={"start": {"from_start": 50, "speed": 30, "angle": 0.4}})
        while not env.unwrapped.telemetry.damage:
            *_, info = env.step(np.float32([0, 0]))
        assert (info["ending"] == "foul") == end_on_foul == bool(env.unwrapped.telemetry.fouls)


def test_training_on_both_has_trials_on_both_and_is_continued_on_both(tmp_path):
    from racer.training.layers import build_config

    loop = {"cars": 8, "trial_laps": 1, "trial_variants": 0}
    racer.train(torcs=BOTH, start_from=DEFAULT_DRIVER, steps=100, out=tmp_path / "run", loop=loop)
    driver = racer.load(tmp_path / "run")
    assert driver.torcs == BOTH and len(driver.maps) == 1
    laps = [race["best_lap"] for race in racer.evaluate(driver, laps=1, robots=False, torcs=BOTH)]
    # A trial's cars share one matrix product, whose rounding moves a lap by a hundredth or two.
    assert laps[1] > laps[0] + 0.1 and driver.training["eval/lap_time"] == pytest.approx(np.mean(laps), abs=0.03)
    assert build_config("fast", {"start_from": str(tmp_path / "run")}).sim.torcs == BOTH


def test_a_folder_is_stored_by_its_path_needs_no_consent_and_may_be_missing(tmp_path, refused):
    folder = own_torcs(tmp_path / "kit", name="e-track-2")
    assert not requests_in({"sim": {"torcs": folder}})
    with closing(gymnasium.make("sim_bridge/Torcs-v0", track="E-Track-2", torcs="kit")) as env:
        assert env.unwrapped.simulation.resolved().torcs == (folder,)
    driver = racer.load("g-track-1")
    replace(driver, torcs=(folder,), tracks=("e-track-2",), maps=(replace(driver.maps[0], name="e-track-2"),)).save(
        "mine"
    )
    (race,) = racer.evaluate("mine", laps=1, robots=False)
    assert (race["torcs"], race["track"], race["finished"]) == (folder, "e-track-2", True)
    shutil.rmtree(folder)
    assert "mine was trained for a TORCS that is not here, so give --torcs" in refused("evaluate", "mine")
    main(["export", "mine", "--out", "mine.py"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("evaluate e-track-2 --torcs 1.3.4", "another circuit"),
        ("evaluate scripted --torcs 1.3", "Unknown TORCS '1.3'"),
        ("evaluate scripted --torcs 1.3.4 --car car1-stock2", "no car car1-stock2 in TORCS 1.3.4"),
        ("evaluate scripted --torcs 1.3.4 1.3.7 --connect 9", "Name one"),
        ("evaluate scripted --torcs 1.3.4 1.3.7 --record a.rec", "one --torcs"),
        ("watch scripted --torcs 1.3.4 1.3.7 --video a.mp4", "one version or folder"),
        ("report e-track-2 --torcs 1.3.4", "another circuit"),
        ("serve --torcs 1.3.4 --track e-track-2", "another circuit"),
        ("list --torcs .", "holds no TORCS"),
        slow("train --torcs 1.3.7 1.3.4 --track e-track-2", "another circuit"),
        slow("train --torcs 1.3.4 1.3.4", "different versions"),
        slow("imitate berniw --torcs 1.3.4 --track e-track-2", "another circuit"),
        slow("sweep --torcs 1.3.4 --track e-track-2", "another circuit"),
    ],
)
def test_what_cannot_be_raced_is_refused(refused, words, message):
    assert message in " ".join(refused(*words.split()).split())


def test_list_shows_that_torcss_tracks_and_cars(capsys):
    assert "e-track-2" not in printed(capsys, "list", "tracks", "--torcs", "1.3.4")
    assert ["car1-stock2" in printed(capsys, "list", "cars", "--torcs", torcs) for torcs in BOTH] == [True, False]
