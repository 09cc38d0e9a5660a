"""Run folders: training in real TORCS, stopping, resuming, and what can go wrong."""

import json
import os
import random
import resource
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import RACER, TINY, alive, background, family, run_racer, slow, until
from racing_helpers import assert_races_as_it_acts
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import racer
from racer.cli.progress import ProgressDisplay
from racer.config.presets import PRESETS
from racer.storage import load_tree, save_tree
from racer.training.layers import build_config
from racer.training.run_folder import RunFolder
from sim_bridge.settings import merged

TINY_FLAGS = (
    "--net.hidden 16 16 --learner.batch-size 32 --loop.cars 8 --loop.trial-laps 1 --loop.checkpoint-every 0.2".split()
)


def checkpoint(folder):
    return load_tree(folder / "checkpoint.safetensors", "checkpoint")


def saved_steps(folder):
    return checkpoint(folder)["clock"]["steps"] if (folder / "config.toml").exists() else 0


def train(folder, preset="fast", steps=1500, **settings):
    return racer.train(preset, out=folder, steps=steps, **merged(TINY, settings)).folder


def same_weights(first, second):
    return all(np.array_equal(array, second.policy.weights[name]) for name, array in first.policy.weights.items())


def test_a_log_gets_a_line_of_progress_every_ten_seconds(capsys):
    with ProgressDisplay(build_config()) as display:
        until(lambda: display.robot)
        for seconds in (1, 6, 11):
            display(racer.Status(1000 * seconds, seconds, seconds / 100, [], [], {"eval/lap_time": 50 - seconds}, None))
    assert capsys.readouterr().err.splitlines() == [
        "  1%  -:-- left  1k steps  best lap 49.000 s, best robot 40.608 s in 5 laps",
        " 11%  1:29 left  11k steps  best lap 39.000 s, best robot 40.608 s in 5 laps",
    ]


def test_a_status_tells_the_progress_at_its_own_steps(tmp_path):
    seen = []
    racer.train(steps=2048, out=tmp_path, callbacks=[lambda status: seen.append((status.steps, status.progress))])
    assert len(seen) > 1 and all(progress == min(1, steps / 2048) for steps, progress in seen)


def test_the_default_recipe_learns_to_race(tmp_path):
    done = run_racer("train", "--track", "CG Speedway number 1", "--steps", 80_000, cwd=tmp_path)
    assert "racer evaluate runs/g-track-1-1" in done.stdout and "best robot 40.608" in done.stdout
    assert " left " in done.stderr and "\x1b" not in done.stderr
    result = json.loads(run_racer("evaluate", "runs/g-track-1-1", "--json", cwd=tmp_path).stdout)
    assert result["finished"] and [lap["valid"] for lap in result["laps"]] == [True] * 5
    assert result["best_lap"] < result["robot_best_lap"] == 40.608

    folder = RunFolder(tmp_path / "runs/g-track-1-1")
    trials = [record["eval/lap_time"] for record in folder.history() if record.get("eval/finished_share") == 1]
    # Trials are shorter races, with other fuel loads, so either may have the better lap.
    assert result["best_lap"] == pytest.approx(min(trials), abs=0.3) and len(set(trials)) > 1
    board = EventAccumulator(str(folder.tensorboard)).Reload()
    standard = "rollout/ep_rew_mean rollout/ep_len_mean time/fps"
    standard += " train/actor_loss train/critic_loss train/n_updates train/learning_rate"
    own = "eval/lap_time rollout/distance rollout/damage noise/steering noise/throttle"
    own += " q/online_start q/online_end q/target_start q/target_end"
    assert set(f"{standard} {own}".split()) <= set(board.Tags()["scalars"]) and len(board.Graph().node) > 10

    best = racer.load(folder.path)
    text = (
        folder.config_file.read_text()
        .replace('kind = "ou"', 'kind = "none"')
        .replace("track_limit = 1.5", "track_limit = 0.5")
    )
    folder.config_file.write_text(text)  # so that every later trial fails
    racer.resume(folder.path, steps=500)
    assert same_weights(best, racer.load(folder.path))


@pytest.mark.slow
def test_a_seed_fixes_the_driver_even_with_runs_side_by_side(tmp_path):
    def run(name, seed):
        run_racer("train", "--steps", 4000, "--seed", seed, "--out", tmp_path / name, *TINY_FLAGS)
        return racer.load(tmp_path / name)

    with ThreadPoolExecutor(3) as pool:
        first, again, other = pool.map(run, "abc", (0, 0, 1))
    assert first.training["updates"] > 0 and same_weights(first, again) and not same_weights(first, other)


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT, slow(signal.SIGTERM)])
def test_a_stopped_run_resumes_and_leaves_nothing_behind(tmp_path, blow):
    folder, scratch = tmp_path / "run", tmp_path / "scratch"
    scratch.mkdir()
    with background(
        *RACER, "train", "--out", folder, *TINY_FLAGS, env={**os.environ, "TMPDIR": str(scratch)}
    ) as process:
        until(lambda: saved_steps(folder) > 1500)
        with pytest.raises(racer.RacerError, match="Another process is training"):
            racer.resume(folder)
        time.sleep(random.random() / 2)
        children, seen = family(process.pid), saved_steps(folder)
        process.send_signal(blow)
        output, errors = process.communicate(timeout=60)
    assert any(child.pid for child in children) and "Traceback" not in errors
    until(lambda: not any(map(alive, children)) and not list(scratch.glob("torcs-racer-*")), 15)
    if blow != signal.SIGKILL:
        assert process.returncode == 0 and "--resume" in output and saved_steps(folder) > seen
    before = saved_steps(folder)
    assert racer.resume(folder, steps=800).steps == before + 800


VARIANTS = ["a2c", "any-track", "ddpg", "double-dqn", "ensemble", "race-any-track", "sensors"]  # of other presets


@pytest.mark.parametrize("preset", [*sorted(set(PRESETS) - {"td3", "polish", *VARIANTS}), *map(slow, VARIANTS)])
def test_every_preset_resumes_whole_and_is_evaluated(tmp_path, preset):
    """From a copy of the folder as it stood in mid-run, which is what a kill leaves."""
    folder, small = tmp_path / "run", {"cars": 1} if preset == "classic" else {"round_steps": 8}
    quick = {"noise": {"warm_up": 0}, "episode": {"time_limit": 2}, "loop": {"checkpoint_every": 0.01, **small}}
    quick["track"] = "dirt-5"  # the shortest lap, for drivers that crawl
    if PRESETS[preset].picks_robots:  # its second phase, since the first is a run like any other
        quick |= {"torcs": "1.3.7", "cars_per_race": 4, "loop": quick["loop"] | {"trial_tracks": []}}
        racer.train(preset, out=tmp_path / "both", steps=16, **merged(TINY, quick))
        quick |= {"start_from": tmp_path / "both" / "solo", "racecraft": 1}

    def interrupt(status):
        if saved_steps(tmp_path / "first") > 200:
            shutil.copytree(tmp_path / "first", folder)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        racer.train(preset, out=tmp_path / "first", **merged(TINY, quick), callbacks=[interrupt])
    killed_at, updates = saved_steps(folder), checkpoint(folder)["learner"]["updates"]
    assert racer.resume(folder, steps=128, callbacks=[]).steps == killed_at + 128
    before = checkpoint(folder)
    racer.resume(folder)  # nothing is left to do, so all state must come back as it was
    after = checkpoint(folder)
    before["clock"]["seconds"] = after["clock"]["seconds"]
    np.testing.assert_equal(after, before)
    assert before["learner"]["updates"] > updates > 0
    if preset == "her":
        assert racer.evaluate(folder, episodes=2)[0]["episodes"] == 2
    else:
        assert_races_as_it_acts(racer.load(folder))


@pytest.mark.slow
def test_polish_takes_on_a_drivers_settings_survives_a_kill_and_laps_quicker(tmp_path):
    folder, flags = tmp_path / "run", "--loop.cars 16 --loop.trial-laps 1 --loop.checkpoint-every 0.1".split()
    flags += ["--loop.trial-variants", 0]  # so that a trial is just the race that `evaluate` drives
    with background(
        *RACER, "train", "polish", "--start-from", "allrounder", "--track", "e-track-5", "--out", folder, *flags
    ):
        until(lambda: saved_steps(folder) > 2000)
    racer.resume(folder, steps=25_000)
    before, after = (
        racer.evaluate(name, track="e-track-5", laps=1, robots=False)[0] for name in ("allrounder", folder)
    )
    laps = [record["eval/lap_time"] for record in RunFolder(folder).history() if "eval/lap_time" in record]
    assert laps[0] == pytest.approx(before["best_lap"], abs=0.002)  # it starts as the same driver
    assert after["best_lap"] == pytest.approx(min(laps), abs=0.002) and after["best_lap"] < before["best_lap"] - 0.05
    assert laps[-1] < laps[0]  # the mean itself, which races last, has moved the right way
    with pytest.raises(racer.RacerError, match="--start-from"):
        racer.train("polish", out=tmp_path / "other")


def test_training_carries_on_when_torcs_is_killed(tmp_path):
    with background(*RACER, "train", "--steps", 8000, "--out", tmp_path / "run", *TINY_FLAGS) as process:
        until(lambda: saved_steps(tmp_path / "run") > 500)
        collector = next(child for child in family(process.pid) if "racer.collect.launching" in child.cmdline())
        collector.children()[0].kill()
        output, errors = process.communicate(timeout=120)
    assert "Trained 8,000 steps" in output and "SIGKILL" in errors


def test_starting_from_a_driver_on_other_tracks_with_noise_and_less_fuel(tmp_path):
    settings = {
        "track": ["g-track-2", "e-track-5"],
        "noisy": True,
        "fuel": 30,
        "start_from": "g-track-1",
        "loop": {"cars": 4, "trial_laps": 1},
    }
    driver = racer.load(racer.train(out=tmp_path / "run", steps=64, **settings).folder)
    assert same_weights(driver, racer.load("g-track-1"))
    assert ([track.name for track in driver.maps], driver.fuel) == (["g-track-2", "e-track-5"], 30)
    with pytest.raises(racer.RacerError, match="another learner, observation or network"):
        train(tmp_path / "other", start_from="g-track-1")


def test_an_existing_run_is_never_overwritten(tmp_path, refused):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/notes").write_text("mine")
    assert "never overwritten" in refused("train", "--out", "run")
    assert [file.name for file in (tmp_path / "run").iterdir()] == ["notes"]


def test_a_bad_checkpoint_is_refused_by_name_and_left_alone(tmp_path, refused, monkeypatch):
    file = train(tmp_path / "run", steps=64) / "checkpoint.safetensors"
    whole, tree = file.read_bytes(), checkpoint(file.parent)
    save_tree(tmp_path / "incomplete", "checkpoint", tree | {"learner": {}})
    with monkeypatch.context() as patch:
        patch.setitem(racer.storage.VERSIONS, "checkpoint", 99)
        save_tree(tmp_path / "newer", "checkpoint", tree)
    cases = {
        "cut off": whole[: len(whole) // 2],
        "not a torcs-racer": b"PK\3\4 a pickle",
        "Upgrade": (tmp_path / "newer").read_bytes(),
    }
    cases |= {
        "is a driver": (file.parent / "best/driver.safetensors").read_bytes(),
        "does not hold": (tmp_path / "incomplete").read_bytes(),
    }
    for cause, content in cases.items():
        file.write_bytes(content)
        message = refused("train", "--resume", "run")
        assert cause in message and "checkpoint.safetensors" in message and file.read_bytes() == content


def test_a_full_disk_keeps_the_last_good_checkpoint(tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    done = run_racer("train", "--out", tmp_path / "run", *TINY_FLAGS, check=False, preexec_fn=limit_files)
    assert done.returncode == 1 and "The earlier file is intact" in done.stderr
    assert racer.resume(tmp_path / "run", steps=64).finished and not list(tmp_path.rglob("*partial*"))


def test_a_replay_buffer_that_cannot_fit_is_refused_at_the_start(refused, tmp_path):
    assert "Set replay.capacity" in refused("train", "--replay.capacity", 10**12, "--out", "run")
    assert not (tmp_path / "run").exists()
