"""The cars' own cameras, the replay of their pictures, and learning from a teacher."""

import shutil
import tracemalloc
from contextlib import closing
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from helpers import DATA, serving
from PIL import Image

import racer
from racer.algorithms import make_learner
from racer.collect.collector import Collector
from racer.collect.messages import Explore, Provisions
from racer.policies.shapes import PIXEL_SCALE, FrameStack, Shapes
from racer.racing.entrants import entrant_of
from racer.racing.other_pilots import PilotWrapper
from racer.racing.runner import LocalRunner, RaceSettings
from racer.racing.ticks import StopRace
from racer.replay.buffer import ReplayBuffer
from racer.replay.n_step import NStepAdder
from racer.storage import load_tree
from racer.training.layers import build_config
from sim_bridge.errors import RacerError
from sim_bridge.scr.telemetry import FIELDS

HIGH = {"camera_height": 4, "camera_pitch": 22, "camera_range": 200}
ON_THE_DASHBOARD = ("speedX", "speedY", "speedZ", "wheelSpinVel", "rpm", "gear", "tick")
FOR_THE_GREEN_LIGHT = ("curLapTime", "lastLapTime")


def make(cars=1, **settings):
    return closing(gymnasium.make_vec("sim_bridge/Torcs-v0", cars, observation=["camera", "instruments"], **settings))


def pictures_from_the_grid(steps=12, **settings):
    with make(**settings) as env:
        pictures = [env.reset(seed=0)[0]["image"]]
        pictures += [env.step(np.tile([0.1, 1.0], (env.num_envs, 1)))[0]["image"] for _ in range(steps)]
        assert env.engines.launches == 1
    return np.array(pictures)


def test_one_torcs_draws_for_a_batch_what_each_car_sees_over_udp():
    batch, alone = pictures_from_the_grid(cars=3, **HIGH), pictures_from_the_grid(transport="udp", **HIGH)
    assert batch.shape == (13, 3, 64, 64, 3) and (batch == alone).all()
    assert np.abs(batch[0].astype(int) - batch[-1]).mean() > 2


def test_a_picture_depends_on_its_own_race_alone():
    places = np.array([100.0, 700, 1400])
    with make(3, opponents=["scripted"], **HIGH) as env:
        first = env.reset(seed=0, options={"start": {"from_start": places}})[0]["image"]
        for _ in range(15):  # into the walls
            env.step(np.tile([1.0, 1.0], (3, 1)))
        again = env.reset(seed=0, options={"start": {"from_start": places[::-1]}})[0]["image"]
    assert (first == again[::-1]).all() and (first[0] != first[1]).mean() > 0.5


def test_the_size_the_colour_and_the_viewpoint_are_settings():
    usual, grey, large, high = (
        pictures_from_the_grid(0, **settings)[0, 0]
        for settings in ({}, {"camera_grey": True}, {"camera_size": 256}, HIGH)
    )
    assert np.abs(grey[..., 0] - np.asarray(Image.fromarray(usual).convert("L"), int)).max() <= 1
    assert np.abs(large.reshape(64, 4, 64, 4, 3).mean((1, 3)) - usual).mean() < 5

    def rows_of_sky(picture):
        return int((picture[..., 2].mean(1) > picture[..., 0].mean(1) + 8).sum())

    assert rows_of_sky(usual) > 20 > 12 > rows_of_sky(high)


def test_a_car_sees_the_one_in_front():
    with make(opponents=["bt", "inferno"], grid=3) as env:
        start = env.reset(seed=0)[0]["image"][0]
        place = {"from_start": env.telemetry.from_start, "track_pos": env.telemetry.track_pos}
    with make() as env:
        empty = env.reset(seed=0, options={"start": place})[0]["image"][0]
    assert np.abs(start.astype(int) - empty)[28:38, 26:38].max() > 60


@pytest.mark.parametrize(("name", "value"), [("size", 257), ("size", 11), ("range", 0), ("pitch", 90), ("angle", 180)])
def test_a_camera_beyond_the_limits_is_refused(name, value):
    with pytest.raises(RacerError, match=f"camera_{name}"):
        make(**{f"camera_{name}": value})


def filled_buffer(shapes, capacity, steps, cars=4):
    random, adder, stack = np.random.default_rng(0), NStepAdder(shapes, cars, 3, 0.9), FrameStack(shapes, cars)
    buffer, added = ReplayBuffer(shapes, capacity, random), []

    def frames():
        return random.integers(256, size=(cars, shapes.frame)).astype(np.float32) * PIXEL_SCALE

    rows = stack.restart(np.ones(cars, bool), frames())
    for _ in range(steps):
        after, never = stack.push(frames()), np.zeros(cars, bool)
        added = adder.add(rows, np.zeros((cars, 2)), np.ones(cars), after, never, never)
        places, rows = buffer.add(added), after
    return buffer, places, added


def test_replay_keeps_each_picture_once_as_bytes():
    shapes = Shapes(64 * 64 * 3 + 5, 2, image=(64, 64, 3), stack=2)
    tracemalloc.start()
    buffer, places, latest = filled_buffer(shapes, capacity=1000, steps=250)
    used, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert used < 1.2 * 1000 * shapes.pixels
    copy = ReplayBuffer(shapes, 1000, np.random.default_rng(0))
    copy.restore(state := buffer.state())
    assert state["pictures"]["pixels"].size < 1.02 * 1000 * shapes.pixels
    for own in (buffer, copy):
        assert all((kept == given).all() for kept, given in zip(own.take(places), latest, strict=True))


def test_replay_forgets_the_pictures_of_old_transitions():
    shapes = Shapes(64 * 64, 2, image=(64, 64, 1))
    tracemalloc.start()
    buffer, *_ = filled_buffer(shapes, capacity=100, steps=500)
    used, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(buffer) == 100 and used < 500 * shapes.pixels


def test_the_encoder_is_a_setting_that_numpy_and_torch_read_alike():
    net = {"filters": [5, 6, 7], "kernels": [5, 3, 2], "strides": [3, 1, 2], "code_size": 9, "frame_stack": 2}
    shapes = Shapes(24 * 30 * 3 + 4, 2, (-1.0, -1.0), (1.0, 1.0), image=(24, 30, 3), stack=2)
    learner = make_learner(build_config("camera", {"net": net}), shapes)
    rows = np.random.default_rng(0).random((3, shapes.inputs), np.float32)
    features = learner.policy().features(rows)
    np.testing.assert_allclose(features, learner.net.inputs(learner.tensor(rows)).detach(), atol=1e-5)
    settings = learner.policy().network_settings()
    assert features.shape == (3, 9 + 8) and all(np.array_equal(settings[name], net[name]) for name in net)


def test_the_labels_are_what_the_teacher_would_do_where_the_student_drives():
    terms = racer.load("g-track-1").interface.observation
    values = {"learner": {"teacher": "g-track-1"}, "interface": {"observation": terms}, "loop": {"cars": 4}}
    config = build_config("camera", values)
    with closing(Collector(config, (0,), provisions=Provisions(racer.load("g-track-1").maps))) as collector:
        student = make_learner(config, collector.env_info.shapes).policy()
        rollout = collector.collect(Explore((student,), student, 0, steps=40, progress=0.5))
    seen = rollout.transitions
    np.testing.assert_allclose(seen.action, racer.load("g-track-1").policy.act(seen.observation)[0], atol=1e-4)
    assert len(rollout.episodes) >= 3  # an untrained student crashes, and its teacher would not


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--learner.teacher allrounder", "does not drive by a map"),
        ("--learner.teacher champion --car car1-ow1", "cannot teach car1-ow1"),
        ("--car p406", "No shipped driver can teach p406"),
        ("--net.kernels 3", "equally long"),
        ("--interface.camera-size 12", "leaves nothing"),
    ],
)
def test_a_student_that_cannot_be_taught_is_refused(flags, cause, refused):
    assert cause in refused("train", "camera", "--loop.cars", 2, "--track", "g-track-1", *flags.split())


class Tampered(PilotWrapper):
    def __init__(self, pilot, change):
        super().__init__(pilot)
        self.change = change

    def __call__(self, state):
        self.change(own := state.copy())
        return self.pilot(own)


def lap_of_camera(change):
    def stop_at_a_foul(state, controls):
        if state.fouls or abs(state.track_pos) > 1.5:
            raise StopRace

    runner = LocalRunner([entrant_of("camera")], "g-track-1", RaceSettings(1))
    runner.pilots[0] = Tampered(runner.pilots[0], change)
    return runner.run([stop_at_a_foul]).followed


@pytest.fixture(scope="module")
def honest_lap():
    return lap_of_camera(lambda state: None)


def test_the_shipped_driver_needs_its_picture(honest_lap):
    blind = lap_of_camera(lambda state: state.extra.update(picture=np.zeros((64, 64, 3), np.uint8)))
    assert honest_lap.best_lap and not blind.laps


def test_the_shipped_driver_drives_the_same_lap_in_its_environment(honest_lap):
    driver = racer.load("camera")
    with closing(driver.make_env()) as env:
        observation, info = env.reset(seed=0)
        while not (info["lap_time"] or info["ending"]):
            observation, *_, info = env.step(driver.act(observation))
    assert info["lap_time"] == pytest.approx(honest_lap.best_lap, abs=1e-3)


def test_its_camera_exists_only_in_the_local_engine(refused):
    assert "only the local engine can draw" in refused("export", "camera", "--out", "entry.py")
    with serving("--vision", "--laps", 1) as (_, (port,)):
        assert "Only the local engine can draw" in refused("evaluate", "camera", "--connect", port)


def test_a_stored_run_with_pictures_resumes(tmp_path):
    run = shutil.copytree(DATA / "formats/run-3-camera", tmp_path / "run")
    assert racer.load(run).policy.network_settings()["strides"] == (3, 1)
    before = load_tree(run / "checkpoint.safetensors", "checkpoint")["loop"]["replay"]["pictures"]["pixels"]
    racer.resume(run, steps=8)
    after = load_tree(run / "checkpoint.safetensors", "checkpoint")["loop"]["replay"]["pictures"]["pixels"]
    assert 0 < len(before) < len(after) and np.array_equal(before[:1000], after[:1000])


def test_the_shipped_driver_reads_no_forbidden_sensor(honest_lap):
    random = np.random.default_rng(0)
    forbidden = [field for field in FIELDS if field.scr_name not in (*ON_THE_DASHBOARD, *FOR_THE_GREEN_LIGHT)]

    def scramble(state):
        for field in forbidden:
            state.data[field.columns] = random.normal(0, 100, np.shape(state.data[field.columns]))
        state.lap_time[...] = -1 if state.counting_down else 1
        state.last_lap_time[...] = 0

    assert {"angle", "trackPos", "distFromStart", "track", "opponents", "x"} <= {own.scr_name for own in forbidden}
    assert np.array_equal(lap_of_camera(scramble).controls, honest_lap.controls)


def test_a_camera_driver_races_others_and_a_film_shows_its_view_without_changing_its_race(tmp_path):
    race = {"track": "g-track-1", "laps": 1, "opponents": ["bt", "camera"], "grid": 3}
    unseen = racer.evaluate("camera", robots=False, **race)[0]
    filmed = racer.watch("camera", video=tmp_path / "a.gif", size="320x240", fps=1, camera="side", **race)
    assert filmed["standings"] == unseen["standings"] and unseen["finished"]
    with make(
        opponents=["bt", "inferno"],
        grid=3,
        **{f"camera_{name}": own for name, own in vars(racer.load("camera").interface.camera).items()},
    ) as env:
        own_view = Image.fromarray(env.reset(seed=0)[0]["image"][0]).resize((20, 20), Image.Resampling.BOX)
    inset = (
        Image.open(tmp_path / "a.gif").convert("RGB").crop((130, 174, 190, 234)).resize((20, 20), Image.Resampling.BOX)
    )
    assert np.abs(np.asarray(inset, int) - np.asarray(own_view)).mean() < 8


def test_a_driver_by_sight_backs_away_from_a_wall():
    driver = racer.load("camera")
    weights = driver.policy.weights | {"actor.2.weight": 0 * driver.policy.weights["actor.2.weight"]}
    weights["actor.2.bias"] = np.array([[[0.4, 0.0]]], np.float32).reshape(weights["actor.2.bias"].shape)
    speeds = []

    def watch(state, controls):
        speeds.append(float(state.speed_x))
        if speeds[-1] < -10 or len(speeds) > 3000:
            raise StopRace

    circling = replace(driver, policy=replace(driver.policy, weights=weights))
    record = LocalRunner([entrant_of(circling)], "g-track-1", RaceSettings(1)).run([watch])
    assert speeds[-1] < -10 and "recovery" in [event.kind for event in record.events]
