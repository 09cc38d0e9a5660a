"""A run takes on the driver that it starts from, and never hands back a worse one."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import DEFAULT_DRIVER, slow

import racer
from racer.collect.local import Abandoned, InProcess
from racer.config.presets import PRESETS
from racer.config.racing_recipes import TRAINING_TRACKS
from racer.training.layers import build_config
from racer.training.run_folder import RunFolder
from sim_bridge.settings import merged

WING = '<params name="wing"><section name="Rear Wing"><attnum name="angle" unit="deg" val="9"/></section></params>'
# These steps ruin any driver within a few updates.
RUINOUS = {
    "steps": 320,
    "learner": {"rate": 0.5, "actor_rate": 0.5, "batch_size": 16},
    "loop": {"cars": 8, "learning_starts": 0, "updates_per_step": 0.25, "trial_laps": 1, "trial_variants": 0},
}
PENDULUM = {"env": "Pendulum-v1", "steps": 32, "replay": {"capacity": 256}}


def trials(folder):
    return [record for record in RunFolder(folder).history() if record["kind"] == "trial"]


def assert_same_actor(first, second):
    np.testing.assert_equal(*(racer.load(source).policy.acting_weights() for source in (first, second)))


@pytest.mark.parametrize("preset", sorted(name for name in PRESETS if "dqn" not in name and name not in ("c51", "her")))
def test_every_preset_takes_the_drivers_car_and_interface(preset, caplog):
    driver = racer.load("corkscrew-ow1")
    config = build_config(preset, {"start_from": "corkscrew-ow1"})
    own_terms = driver.interface.observation
    assert config.interface.observation[: len(own_terms)] == own_terms
    assert replace(config.interface, observation=own_terms) == driver.interface
    assert (config.sim.car, config.episode.track_limit) == ("car1-ow1", 1.8)
    assert config.sim.track == (TRAINING_TRACKS if preset == "race-any-track" else ("corkscrew",))
    assert not caplog.messages


def test_the_open_wheeled_champion_stays_in_its_car():
    config = build_config("race", {"start_from": "champion-ow1"})
    assert (config.sim.car, config.interface) == ("car1-ow1", racer.load("champion-ow1").interface)


def test_each_override_is_said(tmp_path, caplog):
    replace(racer.load("corkscrew-ow1"), setup=WING, fuel=20).save(source := tmp_path / "mine")
    same = {"sim": {"car": "CAR1-OW1", "fuel": 20}, "interface": {"control-period": 0.06}, "learner": {"gamma": 0.9}}
    assert build_config("fast", {"start_from": source, **same}).sim.setup == WING and not caplog.messages
    other = {"sim": {"car": "car1-trb1"}, "interface": {"clutch": False}, "episode": {"track_limit": 1}}
    sim = build_config("fast", {"start_from": source, **other}).sim
    assert (sim.setup, sim.fuel) == ("", 0)
    assert caplog.messages == [
        "sim.car is car1-trb1, in place of mine's car1-ow1.",
        "interface.clutch is false, in place of mine's true.",
        "episode.track_limit is 1.0, in place of mine's 1.8.",
        "The run goes without mine's setup and fuel, because the car is not car1-ow1.",
    ]


def test_it_says_that_a_specialists_rules_hold_on_its_track_alone(caplog):
    build_config("fast", {"start_from": "champion", "sim": {"track": "forza"}, "episode": {"track_limit": 1}})
    assert caplog.messages[-1] == "That holds only for the specialist for forza. The other networks stay as they are."


def test_skipped_frames_do_not_lengthen_the_drivers_control_period():
    assert build_config("fast", {"start_from": "g-track-1", "net": {"frame_skip": 2}}).step_seconds == 0.1


def test_a_set_up_needs_no_file_even_after_a_move(tmp_path):
    replace(racer.load("g-track-1"), setup=WING, fuel=20).save(tmp_path / "source")
    racer.train(start_from=tmp_path / "source", out=tmp_path / "run", **RUINOUS)
    shutil.rmtree(tmp_path / "source")
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    assert racer.resume(moved, steps=8).finished
    assert "Rear Wing" in racer.load(moved).setup and racer.load(moved).fuel == 20


@pytest.mark.parametrize(
    ("preset", "settings"),
    [
        ("fast", {}),
        ("fast", {"collectors": 2}),
        slow("fast", {"collectors": 2, "ray": "local"}),
        slow("classic", {"loop": {"cars": 1}}),
        ("cem-rl", {"loop": {"round_steps": 8}}),
        slow("dyna", {}),
    ],
)
def test_a_run_that_ruins_its_driver_hands_back_the_one_that_it_began_with(tmp_path, preset, settings):
    racer.train(preset, start_from=DEFAULT_DRIVER, out=tmp_path, **merged(RUINOUS, settings))
    first, *later = trials(tmp_path)
    lap = racer.evaluate(DEFAULT_DRIVER, laps=1, robots=False)[0]["best_lap"]
    assert (first["steps"], first["eval/lap_time"]) == (0, pytest.approx(lap, abs=5e-4))
    assert later and all(trial["eval/finished_share"] < 1 for trial in later)
    assert_same_actor(tmp_path, DEFAULT_DRIVER)
    assert racer.evaluate(tmp_path, laps=1, robots=False)[0]["best_lap"] == lap


@pytest.mark.parametrize("preset", ["td3", "sac", "ppo"])
def test_elsewhere_the_first_trial_repeats_the_drivers_score_and_outlasts_a_resume(tmp_path, preset):
    source = racer.train(preset, out=tmp_path / "source", net={"hidden": [4], "frame_skip": 2}, **PENDULUM).folder
    run = racer.train(preset, start_from=source, out=tmp_path / "run", callbacks=[racer.Status.stop], **PENDULUM).folder
    racer.resume(run, steps=16)
    first, score = trials(run)[0], racer.load(source).training["eval/mean_reward"]
    assert (first["steps"], first["eval/mean_reward"]) == (0, pytest.approx(score))
    assert racer.load(run).training["eval/mean_reward"] >= first["eval/mean_reward"]


def test_a_run_that_is_stopped_in_its_first_trial_keeps_the_driver_and_tries_it_on_resuming(tmp_path, monkeypatch):
    def give_up(pool):
        raise Abandoned

    source = racer.train(out=tmp_path / "source", net={"hidden": [4]}, **PENDULUM).folder
    with monkeypatch.context() as patch:
        patch.setattr(InProcess, "receive", give_up)
        assert not racer.train(start_from=source, out=tmp_path / "run", seed=1, **PENDULUM).finished
    assert_same_actor(tmp_path / "run", source)
    racer.resume(tmp_path / "run")
    assert [trial["steps"] for trial in trials(tmp_path / "run")] == [0, 32]


def test_a_driver_that_finds_its_own_map_keeps_that_ability_and_its_limits(tmp_path):
    replace(racer.load("champion"), damage_limit=77, end_on_foul=False).save(source := tmp_path / "source")
    run = racer.train(start_from=source, track="dirt-5", out=tmp_path / "run", **RUINOUS | {"steps": 8})
    driver = racer.load(run.folder)
    assert (driver.stages, driver.damage_limit, driver.end_on_foul) == (racer.load("champion").stages, 77, False)


@pytest.mark.parametrize("sim", [{"track": ["dirt-5", "forza"]}, {"track": "dirt-5", "car": "car2-trb1"}])
def test_where_it_trains_no_specialist_it_goes_on_learning_with_sketches(sim):
    assert build_config("fast", {"start_from": "champion", "sim": sim}).episode.sketch_share == 0.2
    assert build_config("fast", {"start_from": "champion", "sim": {"track": "dirt-5"}}).episode.sketch_share == 0


def test_a_resumed_run_goes_on_by_the_map_that_its_driver_carries(tmp_path):
    folder = RunFolder(racer.train(start_from="g-track-1", out=tmp_path, **RUINOUS | {"steps": 8}).folder)
    driver = racer.load(tmp_path)
    replace(driver, training=driver.training | {"score": (0, 0)}).save(folder.best)  # so that it is written anew
    racer.resume(tmp_path, steps=8)
    assert racer.load(tmp_path).training["steps"] == 16
    carried, (old,) = racer.load(tmp_path).maps[0], racer.load("g-track-1").maps
    np.testing.assert_equal(carried.samples[:, : old.samples.shape[1]], old.samples)
    assert carried.column("friction_left").any()  # which the older map lacked


@pytest.mark.slow
@pytest.mark.parametrize("race_seconds", [0, 40])
def test_among_ghosts_an_unchanged_driver_scores_the_same_in_every_trial(tmp_path, race_seconds):
    loop = {"learning_starts": 1000, "trial_variants": 2, "trial_every": 128}
    settings = merged(RUINOUS, {"steps": 192, "loop": loop, "episode": {"ghosts": 6, "race_seconds": race_seconds}})
    racer.train(start_from="champion", track="dirt-5", torcs="1.3.7", out=tmp_path, **settings)
    scores = [{tag: trial[tag] for tag in trial if tag.startswith("eval/")} for trial in trials(tmp_path)]
    assert scores[0] and scores == [scores[0]] * 3
