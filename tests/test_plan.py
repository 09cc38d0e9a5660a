"""The racing line, its speed limit, and the terms that read them."""

from contextlib import closing
from dataclasses import replace

import gymnasium
import numpy as np
import pytest

import racer
from racer.navigation.sketches import sketch_of
from sim_bridge.road.racing_line import EDGE_ROOM, racing_line
from sim_bridge.road.speed_limits import (
    BRAKING_SHARE,
    DRAG,
    GRAVITY,
    TRACTION_SHARE,
    USUAL_FRICTION,
    Planner,
    climb_and_dip,
)
from sim_bridge.road.track_map import MAP_COLUMNS

PLAIN = Planner(grip=1 / USUAL_FRICTION, downforce=0, power=100)


def with_column(track, name, values):
    samples = track.samples.copy()
    samples[:, MAP_COLUMNS.index(name)] = values
    return replace(track, samples=samples)


def ring(radius):
    return sketch_of(np.full(500, 1 / radius), 2 * np.pi * abs(radius) / 500, 12)


def test_the_line_stays_on_the_road_and_takes_a_corner_from_outside_to_outside():
    track = racer.load("aalborg").maps[0]
    line = racing_line(track)
    assert np.abs(line.leftward).max() == pytest.approx(track.column("width")[0] / 2 - EDGE_ROOM, abs=0.01)
    hairpin = np.abs(line.curvature).argmax()
    inwards = np.sign(line.curvature[hairpin]) * line.leftward
    assert inwards[hairpin] > 2.5 and inwards[hairpin - 14 : hairpin].min() < -2.5 > inwards[hairpin:][:20].min()
    road = np.diff(track.at("heading", line.from_start)) / line.from_start[1]
    assert (line.curvature**2).sum() < 0.6 * (road**2).sum()


@pytest.mark.parametrize("radius", [50, -50])
def test_on_a_ring_the_limit_is_the_textbooks(radius):
    track, inward_banking = ring(radius), 0.1
    assert PLAIN(track)[:, 3] == pytest.approx(np.sqrt(GRAVITY * 50), rel=0.01)
    banked = with_column(track, "banking", -np.sign(radius) * inward_banking)
    gain = (1 + inward_banking) / (1 - inward_banking)
    assert PLAIN(banked)[:, 3] == pytest.approx(np.sqrt(GRAVITY * 50 * gain), rel=0.01)
    speed = replace(PLAIN, downforce=1)(track)[0, 3]
    assert speed**2 / 50 == pytest.approx(GRAVITY * (1 + (speed / 50) ** 2), rel=0.01)


def test_the_limit_brakes_in_time_for_a_crest_that_would_lift_the_car():
    straight = sketch_of(np.zeros(1000), 2, 12)
    height, reach = 4.0, 60.0  # a bell whose top has the curvature height / reach²
    hilly = with_column(straight, "z", height * np.exp(-0.5 * ((straight.distances - 1000) / reach) ** 2))
    limits = PLAIN(hilly)[:, 3]
    assert limits[500] == pytest.approx(np.sqrt(GRAVITY * reach**2 / height), rel=0.03) and limits[0] == 100
    assert (-np.diff(limits**2) / 4).max() < BRAKING_SHARE * GRAVITY + 6  # drag and the climb help


def test_the_limit_slows_a_car_with_wings_for_a_jump():
    straight = sketch_of(np.zeros(1000), 2, 12)
    jump = with_column(straight, "z", 1.5 * np.exp(-0.5 * ((straight.distances - 1000) / 12) ** 2))
    limits = replace(PLAIN, downforce=2)(jump)[:, 3]  # on the ground, those would hold it down at any speed
    assert 35 < limits.min() < 55 and limits[0] == 100


def test_where_the_banking_changes_the_line_has_a_crest_that_the_centre_has_not():
    track = racer.load("aalborg").maps[0]
    line = racing_line(track)
    place = line.from_start[line.leftward.argmax()]
    ridge = 0.1 * np.maximum(0, 1 - np.abs(track.distances - place) / 20)
    twisted = with_column(with_column(track, "z", 0), "banking", ridge)
    assert climb_and_dip(twisted, np.array([place]))[1] < -0.003


def test_the_planned_speed_rises_from_a_hairpin_as_grip_and_then_power_allow():
    half = np.concatenate([np.full(47, np.pi / 94), np.zeros(400)])
    stadium = sketch_of(np.tile(half, 2), 2, 12)
    _, _, _, limit, planned = PLAIN(stadium).T
    acceleration = np.diff(planned**2) / 4 + DRAG * planned[:-1] ** 2
    assert (planned <= limit + 1e-9).all() and planned[250] < 0.6 * limit[250]
    assert acceleration[250] == pytest.approx(PLAIN.power / planned[250], rel=0.05)
    strong = replace(PLAIN, power=5000)(stadium)[:, 4]
    assert (strong[151] ** 2 - strong[150] ** 2) / 4 + DRAG * strong[150] ** 2 == pytest.approx(
        TRACTION_SHARE * GRAVITY, rel=0.05
    )


def test_the_course_warns_of_the_side_that_the_car_heads_for():
    settings = {"observation": ["course"], "track": "e-track-4"}
    with closing(gymnasium.make_vec("sim_bridge/Torcs-v0", 3, **settings)) as env:
        seen, _ = env.reset(seed=0, options={"start": {"from_start": 20, "speed": 200, "angle": [0, 0.35, -0.35]}})
    straight, rightwards, leftwards = seen.reshape(3, 2, 3)  # sides x times
    assert straight.max() < 0.2 and rightwards[1, 2] > 1 > rightwards[1, 0] and rightwards[0].max() < 0.01
    assert leftwards[0, 2] > straight[0, 2] and leftwards[1, 2] < straight[1, 2]


def test_overspeed_is_paid_above_the_limit_that_plan_shows():
    settings = {"observation": ["plan"], "reward": "none", "reward_terms": {"overspeed": 1}, "track": "aalborg"}
    with closing(gymnasium.make_vec("sim_bridge/Torcs-v0", 12, **settings)) as env:
        env.reset(seed=0, options={"start": {"from_start": 2160, "speed": np.linspace(60, 170, 12)}})
        observation, reward, *_ = env.step(np.zeros((12, 2)))
    in_hand = 12 * np.arctanh(observation[:, 0] / 2)
    assert reward == pytest.approx(np.clip(-in_hand, 0, 6), abs=0.01) and reward[0] == 0 < reward[-1]


def test_running_wide_warns_before_the_edge_and_skid_before_the_spin():
    def costs(term, start, action):
        settings = {"reward": "none", "reward_terms": {term: 1}, "track": "e-track-4", "traction_slip": 0}
        with closing(gymnasium.make("sim_bridge/Torcs-v0", **settings)) as env:
            env.reset(options={"start": {"from_start": 20, "speed": 110, **start}})
            steps = [env.step(np.array(action))]
            while len(steps) < 25 and not steps[-1][2]:
                steps.append(env.step(np.array(action)))
        return np.array([reward for _, reward, *_ in steps]), steps[-1][4]["ending"]

    drifting, ending = costs("running_wide", {"angle": 0.15}, [0.0, 0.0])
    assert ending == "off_track" and not drifting[:-8].any() and (np.diff(drifting[-6:]) > 0).all()
    assert not costs("running_wide", {"track_pos": 0.9}, [0.0, 0.0])[0].any()
    assert costs("skid", {"speed": 60}, [1.0, 1.0])[0].max() > 0.1
    assert not costs("skid", {}, [0.03, 0.0])[0].any()
