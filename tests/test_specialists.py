"""A driver that goes anywhere may hold a network for each of some tracks, and uses it once it knows the track."""

import runpy
import shutil
import signal
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from helpers import DEFAULT_DRIVER

import racer
from racer.drivers.entrant import DriverEntrant
from racer.outputs.export.standalone import write_standalone
from racer.policies.racecraft import solo_of
from racer.training import specialists
from racer.training.layers import build_config
from racer.training.run_folder import RunFolder
from racer.training.specialists import needs_more_care
from sim_bridge.errors import RacerError
from sim_bridge.torcs.catalog import find_track
from sim_bridge.torcs.race import Race, ScrCar
from sim_bridge.torcs.server import LOOPBACK, Server
from sim_bridge.torcs.survey import survey

BRIEF = {
    "steps": 16,
    "torcs": "1.3.7",
    "replay": {"capacity": 1000},
    "loop": {"cars": 4, "trial_laps": 1, "trial_variants": 0},
}


def dawdler(driver):
    """Its general network with less throttle, so that a lap tells which of the two drove."""
    solo = solo_of(driver.policy)
    bias = solo.weights["actor.2.bias"] - np.float32([0, 1.5])
    return replace(solo, weights=solo.weights | {"actor.2.bias": bias})


def lap(driver, track):
    return racer.evaluate(driver, track=str(track), laps=1, robots=False)[0]["laps"][0]["time"]


@pytest.fixture(scope="module")
def general():
    return replace(racer.load("champion"), specialists={}, maps=())


@pytest.fixture(scope="module")
def specialised(general):
    return replace(general, specialists={"dirt-5": dawdler(general)})


def test_it_uses_a_specialist_on_that_track_alone(general, specialised, tmp_path):
    assert lap(specialised, "dirt-5") > lap(general, "dirt-5") + 0.5
    assert lap(specialised, "dirt-1") == lap(general, "dirt-1")  # the same plan, with other hills
    edited = shutil.copytree(find_track("dirt-1").folder, tmp_path / "dirt-5", ignore=shutil.ignore_patterns("*.rgb"))
    (edited / "dirt-1.xml").rename(edited / "dirt-5.xml")
    assert lap(specialised, edited) == lap(general, edited)


def race_untold(program, pilot, track):
    race = Race(find_track(track), (ScrCar("car1-trb1"),), 1)
    with closing(Server(race, public=(LOOPBACK, 0))) as server:
        with closing(program["ScrClient"]((LOOPBACK, server.ports[0]), pilot.angles, patience=60)) as client:
            client.connect(60)
            while (state := client.receive()) is not None:
                client.send(pilot(state))
        server.process.wait(None)
        return server.results()[0].time


def test_its_export_finds_the_specialist_untold_also_for_a_track_that_is_not_stock(general, tmp_path):
    own = survey(find_track("narrow-3"), ScrCar("car1-trb1")).map
    driver = replace(general, specialists=dict.fromkeys(["dirt-5", "narrow-3"], dawdler(general)), maps=(own,))
    write_standalone(driver, "", tmp_path / "entry.py")
    program = runpy.run_path(str(tmp_path / "entry.py"))
    assert {track.name for track in program["make_pilot"]().policy_stage._specialists} == {"dirt-5", "narrow-3"}
    assert len(DriverEntrant(driver).remote_pilot("", "").policy_stage._specialists) == 2
    assert race_untold(program, program["make_pilot"](), "dirt-5") == pytest.approx(lap(driver, "dirt-5"), abs=0.1)


def test_training_on_one_track_adds_its_specialist_and_keeps_the_rest(specialised, tmp_path, caplog):
    specialised.save(tmp_path / "source")
    run = racer.train(start_from=tmp_path / "source", track="mixed-1", out=tmp_path / "run", **BRIEF)
    shutil.rmtree(tmp_path / "source")
    racer.resume(run.folder, steps=16)
    driver = racer.load(run.folder)
    assert driver.goes_anywhere and not driver.maps and driver.tracks[0] == "mixed-1"
    assert list(driver.specialists) == ["dirt-5", "mixed-1"] and driver.interface == specialised.interface
    assert (driver.track_limit, RunFolder(run.folder).config().episode.track_limit) == (1.3, 1.5)
    np.testing.assert_equal(driver.policy.weights, specialised.policy.weights)
    np.testing.assert_equal(driver.specialists["dirt-5"].weights, specialised.specialists["dirt-5"].weights)
    assert not any("will not find its own map" in message for message in caplog.messages)


def test_training_on_a_specialists_track_goes_on_from_that_specialist(specialised, tmp_path):
    specialised.save(tmp_path / "source")
    run = racer.train(start_from=tmp_path / "source", track="dirt-5", out=tmp_path / "run", **BRIEF)
    first = next(record for record in RunFolder(run.folder).history() if record["kind"] == "trial")
    assert first["eval/lap_time"] == pytest.approx(lap(specialised, "dirt-5"), abs=5e-4)


def test_one_run_adds_specialists_after_its_own_budget_and_resumes_among_them(general, tmp_path):
    def stop_in_the_second(status):
        if status.phase.startswith("mixed-1"):
            status.stop()

    general.save(tmp_path / "source")
    settings = BRIEF | {"track": ["dirt-1", "dirt-3"], "specialists": ["dirt-5", "Mixed-1"], "specialist_steps": 1536}
    run = racer.train(start_from=tmp_path / "source", out=tmp_path / "run", callbacks=[stop_in_the_second], **settings)
    folder, first = RunFolder(run.folder), racer.load(run.folder)
    assert not run.finished and list(first.specialists) == ["dirt-5"]
    finished_at = (folder.specialist("dirt-5").best / "driver.safetensors").stat().st_mtime_ns

    assert racer.resume(run.folder, callbacks=[]).finished
    driver = racer.load(run.folder)
    assert list(driver.specialists) == ["dirt-5", "mixed-1"] and driver.tracks == ("dirt-1", "dirt-3")
    assert (folder.specialist("dirt-5").best / "driver.safetensors").stat().st_mtime_ns == finished_at
    assert folder.specialist("mixed-1").history()[-1]["steps"] == 1536
    assert not list(run.folder.glob("specialists/*/checkpoint*"))
    np.testing.assert_equal(driver.policy.weights, first.policy.weights)


def test_a_specialist_that_voids_laps_gets_a_careful_second_try_also_after_a_stop(general, tmp_path):
    def stop_in_the_second_try(status):
        if status.phase.endswith("more carefully"):
            status.stop()

    general.save(tmp_path / "source")
    settings = BRIEF | {"track": ["dirt-1", "dirt-3"], "specialists": ["dirt-2"], "specialist_steps": 1024}
    run = racer.train(
        start_from=tmp_path / "source", out=tmp_path / "run", callbacks=[stop_in_the_second_try], **settings
    )
    assert not run.finished and not racer.load(run.folder).specialists
    assert racer.resume(run.folder, callbacks=[]).finished and "dirt-2" in racer.load(run.folder).specialists
    first = RunFolder(run.folder).specialist("dirt-2")
    assert first.careful.history()[-1]["steps"] == 2048 and not list(first.path.rglob("checkpoint*"))
    assert first.careful.config().learner.crash_setback > first.config().learner.crash_setback


def test_ctrl_c_in_the_race_that_checks_a_specialist_stops_the_run(general, tmp_path, monkeypatch):
    def check_with_ctrl_c(own, track):
        signal.raise_signal(signal.SIGINT)
        return False

    general.save(tmp_path / "source")
    settings = BRIEF | {"track": ["dirt-1", "dirt-3"], "specialists": ["dirt-5"], "specialist_steps": 16}
    with monkeypatch.context() as patch:
        patch.setattr(specialists, "needs_more_care", check_with_ctrl_c)
        run = racer.train(start_from=tmp_path / "source", out=tmp_path / "run", **settings)
    assert not run.finished and not racer.load(run.folder).specialists
    assert racer.resume(run.folder).finished and "dirt-5" in racer.load(run.folder).specialists


def test_a_specialist_that_does_not_finish_its_race_needs_more_care(tmp_path):
    driver = racer.load("g-track-1")
    weights = driver.policy.weights | {"actor.2.bias": np.float32([50, 50])}  # full lock, and so no lap
    training = {"steps": 1, "eval/finished_share": 1}
    replace(driver, policy=replace(driver.policy, weights=weights), training=training).save(tmp_path / "best")
    assert needs_more_care(RunFolder(tmp_path), "g-track-1")


@pytest.mark.parametrize(
    ("training", "gain", "expected"),
    [
        ({"steps": 1, "eval/finished_share": 1}, 1, False),
        ({"steps": 1, "eval/finished_share": 0.9}, 1, True),
        ({"steps": 0, "eval/finished_share": 1}, 1, True),
        ({"steps": 1, "eval/finished_share": 1}, 4, True),
    ],
    ids=["sound", "a trial failed", "it has not learned", "nervous steering"],
)
def test_which_specialists_need_more_care(training, gain, expected, tmp_path):
    driver = racer.load("g-track-1")
    last_layer = driver.policy.weights["actor.2.weight"] * np.float32([gain, 1])
    policy = replace(driver.policy, weights=driver.policy.weights | {"actor.2.weight": last_layer})
    replace(driver, policy=policy, training=training).save(tmp_path / "best")
    assert needs_more_care(RunFolder(tmp_path), "g-track-1") == expected


def test_a_category_stands_for_its_tracks_and_a_track_driver_cannot_have_specialists():
    names = build_config("race-any-track", {"specialists": ["forza", "road", "dirt-5"]}).resolved().specialists
    assert len(names) == 22 and names[0] == "forza" and "michigan" not in names
    for start in ("", "g-track-1"):
        with pytest.raises(RacerError, match="specialists need a driver that goes anywhere"):
            build_config("fast", {"specialists": ["forza"], "start_from": start})


def test_it_says_when_the_specialists_cannot_be_kept(specialised, tmp_path, caplog):
    specialised.save(tmp_path)
    build_config("fast", {"start_from": tmp_path, "sim": {"car": "car2-trb1"}})
    assert any("starts without" in message and "specialists" in message for message in caplog.messages)


def test_a_specialist_of_another_shape_is_a_damaged_file(general, tmp_path):
    replace(general, specialists={"dirt-5": racer.load(DEFAULT_DRIVER).policy}).save(tmp_path)
    with pytest.raises(RacerError, match="specialist for dirt-5 is another kind of network"):
        racer.load(tmp_path)
