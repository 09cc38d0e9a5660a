"""What a driver makes of the opponent sensors, and the atlas that it reads."""

import pickle
from contextlib import closing
from dataclasses import asdict, replace

import gymnasium
import numpy as np
import pytest

import racer
import sim_bridge
from racer.navigation.sketches import sketch_of
from racer.replay.mirror import MirrorAdder
from sim_bridge.pilots.recovery import Recovery
from sim_bridge.road.atlas import Atlas, corridor_table
from sim_bridge.road.native_atlas import NativeAtlas
from sim_bridge.road.track_map import MAP_COLUMNS
from sim_bridge.scr.sectors import sector_of
from sim_bridge.scr.telemetry import BRAKE, Telemetry
from sim_bridge.task.driving.cockpit import Cockpit
from sim_bridge.task.driving.interface import Interface
from sim_bridge.task.observations.traffic import TRAFFIC_COLUMNS
from sim_bridge.task.terms import tracker

ID = "sim_bridge/Torcs-v0"
MAP_TERMS = ("lookahead", "terrain", "limits", "conditions", "plan", "traffic", "threat")


def racing_in_pairs(steps, from_start=(50, 70, 400, 430, 900, 912, 1500, 1560), **settings):
    """Yields the environment after each step. The driver is blind, so its gaps close and open."""
    driver = racer.load("g-track-1")
    settings |= asdict(driver.interface) | {"track_limit": 99, "damage_limit": 1e9, "end_on_foul": False}
    with closing(gymnasium.make_vec(ID, 8, cars_per_race=2, autoreset_mode="Disabled", **settings)) as env:
        start = {"from_start": from_start, "speed": [130, 90] * 4}
        observation, _ = env.reset(seed=0, options={"start": start | {"track_pos": [0.5, -0.5] * 4}})
        for _ in range(steps):
            yield env
            observation = env.step(driver.act(observation))[0]


@pytest.mark.parametrize("noisy", [False, True])
def test_the_tracker_finds_the_other_cars_place_and_speed(noisy):
    errors, other = [], np.arange(8) ^ 1
    for step, env in enumerate(racing_in_pairs(90, noisy=noisy)):
        state, nearby = env.telemetry, env.cockpit.cars(env.telemetry).nearby
        leftward = env.cockpit.atlas.leftward(state)
        along, sideways = state.from_start[other] - state.from_start, leftward[other] - leftward
        along *= 1 - env.cockpit.cars(state).road("curvature", along / 2) * (leftward + leftward[other]) / 2
        speed = (state.speed_x * np.cos(state.angle) + state.speed_y * np.sin(state.angle)) / 3.6
        found = np.array([nearby.along[0] - along, nearby.sideways[0] - sideways, nearby.speed[0] - speed[other]])
        assert nearby.seen[0].all() and not nearby.seen[1:].any()
        errors += list(np.abs(found.T[np.abs(along) < 30])) * (step > 5)
    assert len(errors) > 300
    assert (np.median(errors, 0) < [0.3, 0.7, 1.0]).all()
    assert (np.percentile(errors, 95, 0) < [1, 3.5, 4]).all()  # at 30 m a sector is 5 m wide


def test_on_the_inside_of_a_bend_a_car_of_our_own_speed_is_neither_quicker_nor_further_away():
    radius, inside, gap, speed = 20.0, 5.0, 7.0, 12.0
    atlas, cars = Atlas([sketch_of(np.full(100, 1 / radius), 2 * np.pi * radius / 100, 12)]), tracker.Tracker(1)
    state, turn = Telemetry.blank(1), gap / (radius - inside)
    state.track_pos[:], state.speed_x[:], state.opponents[:] = inside / 6, 3.6 * speed, 200
    state.opponents[0, sector_of(np.array(turn / 2))] = 2 * (radius - inside) * np.sin(turn / 2)
    for step in range(20):
        state.lap_time[:] = 0.1 * step
        state.from_start[:] = state.raced[:] = state.lap_time * speed * radius / (radius - inside)
        cars.note_move(np.ones(1, bool))
        nearby = cars.nearby(state, atlas)
    assert (nearby.along[0, 0], nearby.relative_speed[0, 0]) == pytest.approx((gap, 0), abs=0.3)


def test_the_tracker_tells_the_same_if_a_lap_ends_meanwhile():
    interface, cockpits, lap = Interface(observation=("traffic",)), [], 1.25
    for step, env in enumerate(racing_in_pairs(30)):
        cockpits = cockpits or [Cockpit(interface, env.car_spec, Atlas(env.maps), 8) for _ in range(2)]
        state, lapped = env.telemetry, env.telemetry.copy()
        lapped.last_lap_time[:] = lap * (state.lap_time > lap)
        lapped.lap_time[:] -= lapped.last_lap_time
        if step % 3:  # at uneven intervals
            np.testing.assert_allclose(cockpits[1].observe(lapped), cockpits[0].observe(state), atol=1e-5)
    assert lapped.last_lap_time.all()


def test_the_tracker_keeps_its_cars_when_one_that_began_in_mid_lap_crosses_the_line():
    length, speeds, clocks = racer.load("g-track-1").maps[0].length, [], []
    for env in racing_in_pairs(30, length - np.array([60, 45, 70, 50, 80, 60, 90, 65])):
        true_speeds = env.telemetry.speed_x[np.arange(8) ^ 1] / 3.6  # some cars collide at the line
        speeds.append(env.cockpit.cars(env.telemetry).nearby.speed[0] - true_speeds)
        clocks.append(env.telemetry.lap_time.copy())
    at_the_line = np.diff(clocks, axis=0) < 0
    assert at_the_line.any(0).all() and not env.telemetry.last_lap_time.any()
    assert np.abs(np.diff(speeds, axis=0))[at_the_line].max() < 4  # m/s; a new sector moves it by up to 3


def coasting_pairs(**settings):
    """Yields the environment, its observation and its rewards. On a straight, the first car catches the second, and
    the third is left behind by the fourth."""
    with closing(gymnasium.make_vec(ID, 4, cars_per_race=2, track="e-track-4", **settings)) as env:
        start = {"from_start": [100, 125, 100, 110], "speed": [130, 90, 90, 130], "track_pos": 0}
        env.reset(seed=0, options={"start": start})
        for _ in range(12):
            yield env, *env.step(np.zeros((4, 2)))[:2]


def test_traffic_tells_a_car_that_is_being_caught_from_one_that_gets_away():
    *_, (env, observation, _) = coasting_pairs(observation=["traffic"])
    seen = dict(zip(TRAFFIC_COLUMNS, observation[::2].T, strict=True))
    closing = (env.telemetry.speed_x[::2] - env.telemetry.speed_x[1::2]) / 3.6
    assert closing[0] > 8 and closing[1] < -8
    np.testing.assert_allclose(seen["ahead_closing"] / seen["ahead_pressure"], np.tanh(closing / 10), atol=0.1)
    assert seen["urgency_in_lane_3"][0] > 1 and seen["urgency_in_lane_3"][1] == 0


def test_tailgating_grows_as_a_car_closes_in_and_only_for_that_car():
    steps = [rewards for *_, rewards in coasting_pairs(reward="none", reward_terms={"tailgating": 1})]
    catching, caught, _, getting_away = np.array(steps[3:]).T
    assert catching[0] > 0.1 and catching[-1] > catching[0] + 0.2 and not caught.any() and not getting_away.any()


@sim_bridge.term(needs=["map"])
def meddling(cars):
    cars.telemetry.opponents[:] = 200
    gap = cars.nearby.along[0] / 50
    cars.nearby.along[:] = 99
    return gap


def test_all_terms_share_one_run_of_the_tracker_per_step(monkeypatch):
    threat = {"reward": "none", "reward_terms": {"threat": 1}}
    unobserved = np.array([rewards for *_, rewards in coasting_pairs(observation=["motion"], **threat)])
    runs, corrected = [], tracker._corrected
    monkeypatch.setattr(tracker, "_corrected", lambda *arguments: runs.append(1) or corrected(*arguments))
    for _, observation, rewards in coasting_pairs(observation=[meddling, "threat", "traffic"], **threat):
        np.testing.assert_allclose(observation[:, 1], 3 * rewards, atol=1e-6)
        assert observation[0, 0] > 0 > observation[1, 0]
    assert len(runs) == 1 + 12
    assert rewards[0] > 0.2 and unobserved[-1] == pytest.approx(rewards, abs=0.02)


def test_a_car_in_a_batch_observes_what_it_would_alone_whenever_it_looks():
    interface, random, cockpits = Interface(observation=("motion", *MAP_TERMS)), np.random.default_rng(0), []
    for env in racing_in_pairs(40):
        cockpits = cockpits or [Cockpit(interface, env.car_spec, Atlas(env.maps[:n]), n) for n in (8, *[1] * 8)]
        moved, starts = random.random((2, 8)) < [[0.6], [0.1]]
        cockpits[0].reset(starts, env.telemetry)
        together = cockpits[0].observe(env.telemetry, moved)
        for car, cockpit in enumerate(cockpits[1:]):
            own = Telemetry(env.telemetry.data[[car]])
            cockpit.reset(starts[[car]], own)
            if moved[car]:
                np.testing.assert_array_equal(together[car], cockpit.observe(own)[0])


def mirror_image(state):
    image = state.copy()
    for name in ("angle", "track_pos", "speed_y"):
        getattr(image, name)[:] *= -1
    image.opponents[:] = state.opponents[:, ::-1]
    return image


def mirrored_map(track):
    swapped = [name.replace("left", "L").replace("right", "left").replace("L", "right") for name in MAP_COLUMNS]
    signs = [-1 if name in ("y", "heading", "banking", "guarded_side") else 1 for name in MAP_COLUMNS]
    return replace(track, samples=track.samples[:, [MAP_COLUMNS.index(name) for name in swapped]] * np.float32(signs))


def test_a_mirrored_observation_is_that_of_the_mirrored_world():
    terms = ("course", "surface", "planned_speed", "tailgating", "attention", *MAP_TERMS)
    interface, mirror, cockpits, most = Interface(observation=terms), MirrorAdder(None, terms), [], 0
    for env in racing_in_pairs(40):
        tracks = (env.maps[0], mirrored_map(env.maps[0]))
        cockpits = cockpits or [Cockpit(interface, env.car_spec, Atlas([track] * 8), 8) for track in tracks]
        real, image = cockpits[0].observe(env.telemetry), cockpits[1].observe(mirror_image(env.telemetry))
        np.testing.assert_allclose(mirror.mirrored(real), image, atol=1e-3)
        most = np.maximum(most, np.abs(real[:, -27:]).max(0))
    assert (most > 0.003).all()  # every number of `traffic` took part


def test_the_atlas_in_c_gives_the_numbers_of_the_plain_one():
    maps = [racer.load(name).maps[0] for name in ("g-track-1", "corkscrew")] * 200
    state, random = Telemetry.blank(len(maps)), np.random.default_rng(0)
    for name, size in {"from_start": 4000, "speed_x": 300, "track_pos": 2, "angle": 4}.items():
        getattr(state, name)[:] = random.uniform(-size, size, len(maps))
    plain, native = Atlas(maps, with_sketches=True), NativeAtlas(maps, with_sketches=True)
    for atlas in (plain, native):
        atlas.use_sketches(np.arange(len(maps)) % 3 == 0)
    for atlas in (native, pickle.loads(pickle.dumps(native))):
        for look_up in ("lookahead", "terrain", "limits", "centre_here"):
            np.testing.assert_allclose(getattr(atlas, look_up)(state), getattr(plain, look_up)(state), 0, 1e-12)
        np.testing.assert_array_equal(atlas.ahead(corridor_table, state), plain.ahead(corridor_table, state))
        for places in (state.from_start, state.from_start + np.arange(3)[:, None], np.array([5.0])):
            np.testing.assert_array_equal(atlas.road("friction", places), plain.road("friction", places))
        np.testing.assert_allclose(atlas.clearance(state, 1.5), plain.clearance(state, 1.5), 0, 1e-12)


def test_a_sketched_episode_tells_no_grip_and_no_hills():
    with closing(gymnasium.make_vec(ID, 40, observation=("terrain", "conditions"), sketch_share=0.5)) as env:
        observation, _ = env.reset(seed=0, options={"start": {"from_start": 700}})
    sketched = observation[:, -3] == 1
    assert 10 < sketched.sum() < 30 and not observation[sketched, :14].any() and observation[~sketched, 12].all()


@pytest.mark.parametrize(("approach", "waits"), [(45, True), (0, False), (-45, False)])
def test_a_spun_car_waits_for_a_car_that_is_coming(approach, waits):
    """It stands across the road with its nose to the right, so the field comes from its right."""
    recovery, state = Recovery(1.0), Telemetry(Telemetry.blank(1).data[0])
    state.angle[...], state.track_pos[...], state.tick[...] = 1.6, 0.9, 0.02
    for tick in range(40):
        state.opponents[:] = 200
        state.opponents[27] = 90 - approach * 0.02 * tick
        controls = recovery.controls(state)
    assert (controls[BRAKE] == 1) == waits
