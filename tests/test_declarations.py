"""What an observation can do follows from what its terms declare, whatever they are called."""

from contextlib import closing

import numpy as np
import pytest

import racer
import sim_bridge
from racer.replay.mirror import MirrorAdder
from sim_bridge.envs.vector import TorcsVectorEnv
from sim_bridge.plugins import name_of
from sim_bridge.road.atlas import Atlas
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.car_spec import CarSpec
from sim_bridge.task.driving.abilities import has_picture, observation_needs, sees_opponents, why_not_mirrored
from sim_bridge.task.driving.cockpit import Cockpit
from sim_bridge.task.driving.interface import NARROW_ANGLES, Interface
from sim_bridge.task.observations.table import OBSERVATION_TERMS
from sim_bridge.task.terms.declared import declaration_of

BOTH = np.ones(2, bool)


def interface_of(*terms, **settings):
    return Interface(tuple(name_of(term) if callable(term) else term for term in terms), **settings)


def cockpit_of(*terms, atlas=None):
    cockpit = Cockpit(interface_of(*terms), CarSpec(), atlas, 2)
    cockpit.reset(BOTH, Telemetry.blank(2))
    return cockpit


def camera_shake(cars):
    return cars.telemetry.speed_z


def nearest_car(cars):
    return cars.telemetry.opponents.min(1) / 200


@sim_bridge.term(picture=True, sees_opponents=False)
def speedometer(cars):
    lit = np.arange(16) < cars.telemetry.speed_x[:, None] / 20
    return np.broadcast_to(255 * lit[:, None, :, None], (len(lit), 12, 16, 1)).astype(np.uint8)


@sim_bridge.term(columns={"drift": "-drift", "room_left": "room_right", "room_right": "room_left", "speed": "speed"})
def room(cars):
    state = cars.telemetry
    return np.column_stack([state.speed_y / 10, 1 - state.track_pos, 1 + state.track_pos, state.speed_x / 100])


def test_every_built_in_term_names_as_many_columns_as_it_gives():
    atlas = Atlas(racer.load("g-track-1").maps * 2)
    declared = {name: declaration_of(function) for name, function in OBSERVATION_TERMS.items()}
    named = {name: len(own.columns) for name, own in declared.items() if not own.picture}
    assert {name: cockpit_of(name, atlas=atlas).sample_observation().shape[1] for name in named} == named


def test_a_name_gives_no_ability():
    names = interface_of("motion", camera_shake).observation
    assert observation_needs(names) == set() and not has_picture(names)
    assert observation_needs(["Camera", "plan"]) == {"camera", "map", "racing_line"}
    assert observation_needs(["ranges", "absent_module:camera"], import_own=False) == {"ranges"}


@pytest.mark.parametrize(
    ("term", "sees"),
    [
        ("threat", True),
        ("opponents", True),
        ("camera", True),
        (nearest_car, True),
        ("topdown", False),
        (speedometer, False),
    ],
)
def test_a_driver_is_blind_only_if_no_term_may_see_other_cars(term, sees):
    assert cockpit_of("motion", term).sees_opponents == sees_opponents(interface_of("motion", term).observation) == sees


def test_an_own_picture_is_the_image_of_the_observation():
    with closing(TorcsVectorEnv(2, observation=["motion", speedometer])) as env:
        observation, _ = env.reset(options={"start": {"speed": [50, 150]}})
    assert observation in env.observation_space and observation["state"].shape == (2, 13)
    assert (observation["image"][:, 0, :, 0] > 0).sum(1).tolist() == [3, 8]
    with pytest.raises(racer.RacerError, match="limited to one picture"):
        cockpit_of("topdown", speedometer)


def test_a_mirrored_observation_is_what_the_car_on_the_other_side_of_a_straight_sees():
    with closing(TorcsVectorEnv(2, track="e-track-4", observation=["classic", room])) as env:
        env.reset(options={"start": {"from_start": 100, "track_pos": [0.4, -0.4], "speed": 90, "angle": [0.1, -0.1]}})
        for _ in range(3):
            observation = env.step(np.array([[0.6, 0.8], [-0.6, 0.8]]))[0]
    assert why_not_mirrored(env.interface) == ""
    assert (np.abs(observation[0] - observation[1])[-4:-1] > 0.1).all()
    mirrored = MirrorAdder(None, env.interface.observation).mirrored(observation)
    np.testing.assert_allclose(mirrored[0], observation[1], atol=0.01)


def test_what_keeps_an_interface_from_being_mirrored_is_told():
    lopsided = (-90.0, *NARROW_ANGLES[1:])
    assert "camera_shake does not say how" in why_not_mirrored(interface_of("motion", camera_shake))
    assert "topdown is a picture" in why_not_mirrored(interface_of("topdown"))
    assert "discrete" in why_not_mirrored(interface_of("motion", actions="discrete"))
    assert "range finders" in why_not_mirrored(interface_of("ranges", angles=lopsided))
    assert why_not_mirrored(interface_of("motion", angles=lopsided)) == ""
    assert why_not_mirrored(interface_of("absent_module:term"), import_own=False) == ""
    with pytest.raises(racer.RacerError, match="does not say how"):
        MirrorAdder(None, interface_of(camera_shake).observation)


def test_the_previous_steering_is_found_by_its_columns_name():
    @sim_bridge.term(columns=["previous_steering", "brake"])
    def hands(cars):
        return np.column_stack([cars.steering, cars.brake])

    for cockpit in (cockpit_of(hands, camera_shake, "ranges"), cockpit_of("ranges", "motion", room)):
        cockpit.command(np.array([[0.25, 1], [-0.5, 1]]))
        assert cockpit.observe(Telemetry.blank(2))[:, cockpit.steering_column()].tolist() == [0.25, -0.5]
    assert cockpit_of("classic").steering_column() is None


@pytest.mark.parametrize(
    ("declared", "result", "message"),
    [
        ({"columns": {"a": "b"}}, None, "NAME or -NAME of one of the columns"),
        ({"columns": {"a": "-b", "b": "a"}}, None, "that of b must be '-a'"),
        ({"columns": ["a", "a"]}, None, "each given once"),
        ({"columns": 3}, None, "a list of names"),
        ({"columns": ["a"], "picture": True}, None, "left out for a picture"),
        ({"sees_opponents": "no"}, None, "True or False"),
        ({"columns": ["a", "b"]}, np.ones((2, 3)), r"gave 3 number\(s\) per car, but names 2"),
        ({"columns": ["previous_steering"]}, np.ones(2), "must hold cars.steering"),
        ({"picture": True}, np.ones((2, 16, 16, 1)), "gave float64 .* must give uint8 pixels"),
        ({"picture": True}, np.ones((2, 8, 16, 1), np.uint8), "at least 12 each way"),
        ({}, np.ones((2, 16, 16, 1), np.uint8), "picture=True"),
    ],
)
def test_a_wrong_declaration_is_named(declared, result, message):
    with pytest.raises(racer.RacerError, match=message):
        cockpit_of(sim_bridge.term(**declared)(lambda cars: result)).observe(Telemetry.blank(2))
