"""Racecraft is a second network, which learns after the solo one and changes nothing on an empty road."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import DEFAULT_DRIVER

import racer
from racer.algorithms.td3 import quantile_huber_loss
from racer.collect.careless import CarelessCars
from racer.config.phases import racecraft_phase, solo_phase
from racer.config.racing_recipes import UNSEEN_TRACKS
from racer.networks.actor_critic import module_of
from racer.policies.racecraft import solo_of
from racer.training.layers import build_config
from racer.training.run_folder import RunFolder
from sim_bridge.errors import RacerError
from sim_bridge.task.scoring.rewards import clean_passing
from sim_bridge.torcs.catalog import cars

SMALL = {
    "track": "dirt-5",
    "opponents": ["bt"],
    "cars_per_race": 3,
    "learner": {"batch_size": 64, "actor_rate": 0.01},
    "loop": {"cars": 6, "learning_starts": 60, "trial_laps": 1, "trial_variants": 0},
    "episode": {"time_limit": 5},
    "replay": {"capacity": 2000},
}


def actor_of(policy):
    return policy.acting_weights()


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """A track driver that has been given some racecraft."""
    folder = tmp_path_factory.mktemp("racecraft") / "run"
    racer.train("race", start_from="g-track-1", racecraft=1, steps=480, out=folder, **SMALL | {"track": "g-track-1"})
    driver, random = racer.load(folder), np.random.default_rng(0)
    last = driver.policy.weights["actor.2.weight"]  # whichever trial was the best, it now corrects strongly
    weights = driver.policy.weights | {"actor.2.weight": random.normal(0, 0.02, last.shape).astype(np.float32)}
    weights["actor.0.weight"][:, driver.policy.shapes.frame - 1] = 0  # and the attention only scales that
    return replace(driver, policy=replace(driver.policy, weights=weights))


def test_alone_it_drives_the_very_lap_of_its_solo_driver_and_among_others_another(taught):
    def lap(driver, **race):
        return racer.evaluate(driver, laps=1, robots=False, **race)[0]["laps"][0]["time"]

    assert taught.interface.observation[-4:] == ("traffic", "threat", "tailgating", "attention")
    assert lap(taught) == lap("g-track-1")
    assert lap(taught, opponents=["bt"], grid=2) != lap("g-track-1", opponents=["bt"], grid=2)


def test_numpy_and_torch_correct_alike_and_in_proportion_to_the_attention(taught):
    policy, solo = taught.policy, racer.load("g-track-1").policy
    rows = np.random.default_rng(0).normal(0, 0.5, (9, policy.shapes.inputs)).astype(np.float32)
    corrections = []
    for attention in (0, 0.5, 1):
        rows[:, -1] = attention
        np.testing.assert_allclose(policy.actions(rows), module_of(policy)(torch.tensor(rows)).detach(), atol=1e-5)
        corrections.append(np.arctanh(policy.actions(rows)) - np.arctanh(solo.actions(rows[:, : solo.shapes.inputs])))
    assert not corrections[0].any() and np.abs(corrections[2]).mean() > 0.02
    np.testing.assert_allclose(corrections[1], corrections[2] / 2, atol=2e-3)


def test_racecraft_lowers_the_pedal_but_never_raises_it(taught):
    rows = np.random.default_rng(0).normal(0, 3, (500, taught.policy.shapes.inputs)).astype(np.float32)
    changes = []
    for sign in (1, -1):
        weights = taught.policy.weights | {"actor.2.weight": sign * taught.policy.weights["actor.2.weight"]}
        policy = replace(taught.policy, weights=weights)
        rows[:, -1] = 0
        alone = policy.actions(rows)
        rows[:, -1] = 1
        np.testing.assert_allclose(policy.actions(rows), module_of(policy)(torch.tensor(rows)).detach(), atol=1e-4)
        changes += list(policy.actions(rows) - alone)
    steering, pedal = np.transpose(changes)
    assert steering.min() < -0.01 < 0.01 < steering.max() and pedal.min() < -0.01 and pedal.max() == 0


def test_a_run_goes_through_both_phases_and_resumes_in_either(tmp_path):
    def stop_at_once(status):
        status.stop()

    small = SMALL | {"net": {"hidden": [8, 8]}}
    stopped = racer.train("race", steps=960, racecraft=0.5, out=tmp_path, callbacks=[stop_at_once], **small)
    assert not (stopped.finished or racer.load(tmp_path).has_racecraft)

    run, folder = racer.resume(tmp_path, callbacks=[]), RunFolder(tmp_path)
    assert run.finished and run.steps == 960 and folder.config().steps == 960
    assert [phase.history()[-1]["steps"] for phase in (folder.solo, folder)] == [480, 480]
    assert folder.whole_history()[-1]["steps"] == 960
    np.testing.assert_equal(
        actor_of(solo_of(racer.load(tmp_path).policy)), actor_of(racer.load(folder.solo.path).policy)
    )

    first = racer.load(folder.solo.path)
    replace(first, training=first.training | {"score": (-1, 0)}).save(
        folder.solo.best
    )  # so that another takes its place
    assert racer.resume(tmp_path, steps=192).steps == 1152
    assert [phase.history()[-1]["steps"] for phase in (folder.solo, folder)] == [576, 576]
    newer = actor_of(racer.load(folder.solo.path).policy)
    assert not np.array_equal(newer["actor.0.weight"], first.policy.weights["actor.0.weight"])
    np.testing.assert_equal(actor_of(solo_of(racer.load(tmp_path).policy)), newer)


def test_training_the_solo_network_on_keeps_the_racecraft(taught, tmp_path):
    taught.save(tmp_path / "source")
    loop = {"cars": 8, "trial_laps": 1, "trial_variants": 0}
    run = racer.train(start_from=tmp_path / "source", steps=8, loop=loop, out=tmp_path / "run")
    driver = racer.load(run.folder)
    assert RunFolder(run.folder).config().interface == racer.load("g-track-1").interface
    assert driver.interface == taught.interface
    np.testing.assert_equal(driver.policy.weights["actor.2.weight"], taught.policy.weights["actor.2.weight"])


@pytest.mark.parametrize("car", cars())
def test_the_general_recipe_is_whole_for_every_car_and_keeps_its_tracks_apart(car):
    config = build_config("race-any-track", {"sim": {"car": car}})
    solo, racecraft = solo_phase(config), racecraft_phase(config)
    assert not set(config.loop.trial_tracks) & set(config.sim.track) and len(config.loop.trial_tracks) > 4
    assert not set(UNSEEN_TRACKS) & {*config.sim.track, *config.loop.trial_tracks}
    assert solo.loop.cars >= solo.sim.track_count and not solo.sim.opponents
    assert racecraft.loop.cars >= racecraft.sim.track_count * racecraft.sim.cars_per_race


def test_the_general_recipe_measures_the_car_and_picks_its_robots():
    heavy, light, lonely = (
        build_config("race-any-track", {"sim": {"car": car}}) for car in ("p406", "car1-ow1", "buggy")
    )
    assert heavy.interface.planned_downforce < 0.1 < 1.4 < light.interface.planned_downforce
    assert heavy.interface.planned_power < 100 < 900 < light.interface.planned_power
    assert light.interface.control_period < heavy.interface.control_period
    assert (light.sim.opponents, lonely.sim.opponents) == (("inferno", "olethros", "lliaw", "tita"), ())
    assert light.sim.torcs == ("1.3.7", "1.3.4")


def test_a_trial_track_that_the_user_learns_from_is_dropped():
    config = build_config("race-any-track", {"sim": {"track": ["CG Track 2", "forza"]}})
    assert "g-track-2" not in config.loop.trial_tracks and "wheel-1" in config.loop.trial_tracks


def test_settings_without_room_for_racecraft_give_one_network_unless_it_is_asked_for():
    stacked = {"net": {"frame_stack": 2}}
    assert build_config("race", stacked).racecraft == 0 < build_config("race").racecraft
    with pytest.raises(RacerError, match=r"cannot have racecraft.*frame_stack.*Set racecraft to 0"):
        build_config("race", stacked | {"racecraft": 0.5})
    with pytest.raises(RacerError, match="Name one with start_from"):
        build_config("race", {"racecraft": 1})


def test_a_wrong_opponent_is_refused_before_the_first_phase(tmp_path):
    with pytest.raises(RacerError, match="a program drives one race"):
        racer.train("race", opponents=["client:python -V {port}"], steps=10**9, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_clone_by_a_racing_preset_is_its_solo_network():
    clone = racer.imitate("robot:bt", "race", track="dirt-5", laps=1, updates=1, critic_steps=0)
    assert clone.interface == racer.load(DEFAULT_DRIVER).interface


def test_only_careless_cars_are_blinded_and_slowed():
    careless, blinded, slowed = CarelessCars(6, 3, 1, np.random.default_rng(0)), np.zeros(6), np.zeros(6)
    for _ in range(100):
        careless.start(np.ones(6, bool))
        careless.slow_down(actions := np.ones((6, 2)))
        blinded += careless.blinded(np.ones((6, 4)))[:, -1] == 0
        slowed += actions[:, 1] < 0.5
    for counts in (blinded, slowed):
        assert ((counts > 30) & (counts < 80)).tolist() == [False, False, True] * 2 and not counts[[0, 1, 3, 4]].any()


def test_the_quantile_loss_is_least_at_the_quantiles_of_its_targets():
    targets, values = torch.linspace(0, 1, 1001)[None], torch.zeros(1, 1, 4, requires_grad=True)
    optimiser = torch.optim.Adam([values], 0.01)
    for _ in range(300):
        optimiser.zero_grad()
        quantile_huber_loss(values, targets, delta=0.001).sum().backward()
        optimiser.step()
    np.testing.assert_allclose(values.detach()[0, 0], [0.125, 0.375, 0.625, 0.875], atol=0.02)


@pytest.mark.parametrize("values", [{"racecraft": 0}, {"learner": {"algorithm": "sac"}}])
def test_the_general_recipe_without_racecraft_has_a_torcs_for_each_race(values):
    config = build_config("race-any-track", values)
    assert config.racecraft == 0 and config.sim.track_count == config.loop.cars // config.sim.cars_per_race == 64


def test_clean_passing_pays_nothing_beside_the_road_or_for_rushing():
    passed, across = np.array([0.5, 0.5, -0.5, 3.0]), np.array([0.9, 1.1, 1.1, 0.0])
    step = SimpleNamespace(others=SimpleNamespace(passed=passed), after=SimpleNamespace(track_pos=across))
    step.control_period = 0.1
    assert clean_passing(step).tolist() == [0.5, 0, -0.5, 1]
