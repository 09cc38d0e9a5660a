"""Runs, drivers and sweeps of config format 2 go on with the meaning that they had. Never regenerate the samples."""

import json
import shutil
from dataclasses import asdict

import gymnasium
import numpy as np
import pytest
from helpers import DATA, slow

import racer
from racer.config.file import read_values
from racer.config.presets import PRESETS
from racer.storage import load_tree
from racer.training.edits import edits_since
from racer.training.layers import build_config
from racer.training.run_folder import RunFolder

RUNS_2 = DATA / "formats/runs-2"
SAMPLES = [*sorted(set(PRESETS) - {"td3", "camera"}), "robots", "costs"]  # td3 is fast, and camera is newer
QUICK = ["sac", "ppo", "c51", "her", "robots", "costs"]


@pytest.mark.parametrize("name", [name if name in QUICK else slow(name) for name in SAMPLES])
def test_runs_2_resume(tmp_path, name):
    folder = RunFolder(shutil.copytree(RUNS_2 / name, tmp_path / "run"))
    before, episode = load_tree(folder.checkpoint, "checkpoint"), folder.config().episode
    assert racer.resume(folder.path, steps=32).steps >= before["clock"]["steps"] + 32
    assert load_tree(folder.checkpoint, "checkpoint")["learner"]["updates"] > before["learner"]["updates"]
    assert folder.config_file.read_text().startswith("format = 3") and folder.config().episode == episode


@pytest.mark.parametrize("name", SAMPLES)
def test_a_checkpoints_settings_migrate_as_its_config_does(name):
    folder = RunFolder(RUNS_2 / name)
    assert edits_since(load_tree(folder.checkpoint, "checkpoint"), folder.config()) == {}


def rewards_into_the_wall(episode):
    undisturbed = dict.fromkeys(
        ("ghosts", "random_starts", "retries", "late_replies", "noisy_share", "sketch_share"), 0
    )
    with gymnasium.make("sim_bridge/Torcs-v0", **asdict(episode) | undisturbed | {"time_limit": 20}) as env:
        env.reset(seed=0, options={"start": {"from_start": 50, "speed": 150}})
        rewards, terminated = [], False
        while not terminated:
            _, reward, terminated, *_ = env.step(np.float32([0.25 + 0.125 * (len(rewards) % 2), 1]))
            rewards.append(reward)
    return rewards


@pytest.mark.parametrize("name", ["costs", "fast", "race-any-track", "classic"])
def test_stored_runs_and_presets_give_the_rewards_of_format_2(name):
    """rewards.json has what that release gave."""
    expected = pytest.approx(json.loads((RUNS_2 / name / "rewards.json").read_text()), abs=1e-9)
    assert rewards_into_the_wall(RunFolder(RUNS_2 / name).config().episode) == expected
    if name in ("fast", "classic"):  # race-any-track has another recipe now
        assert rewards_into_the_wall(build_config(name).episode) == expected


def test_what_format_2_left_unsaid_is_said():
    assert RunFolder(RUNS_2 / "robots").config().sim.transport == "udp"
    learner = RunFolder(RUNS_2 / "sac").config().learner
    assert (learner.initial_temperature, learner.target_entropy_per_action) == (0.02, -0.5)
    assert RunFolder(RUNS_2 / "her").config().episode.reward_terms == {}  # its goal took the place of pace


def test_a_part_of_a_config_in_format_2(tmp_path):
    (file := tmp_path / "part.toml").write_text(
        "format = 2\n[episode]\ncrash-cost = 3\nreward_terms = { damage = -1 }\n"
    )
    assert read_values(file) == {"episode": {"reward_terms": {"crash": -3, "damage": -1.05}}}
    file.write_text('format = 2\n[episode]\ncrash_cost = "high"\n')
    with pytest.raises(racer.RacerError, match=r"part\.toml"):
        read_values(file)


def test_a_driver_of_the_goal_task_of_format_2():
    assert racer.evaluate(RUNS_2 / "her", episodes=1)[0]["episodes"] == 1
