"""The Stable-Baselines3 adapter."""

import re
import subprocess
import sys
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from helpers import ROOT
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

from sim_bridge import RacerError
from sim_bridge.sb3 import TorcsVecEnv


@pytest.mark.parametrize("observation", [("classic",), ("motion", "topdown")])
def test_it_gives_what_the_librarys_own_vector_of_single_cars_does(observation):
    settings = {"observation": observation, "random_starts": 1, "time_limit": 1.5}
    actions, endings = np.array([[0, 0], [1, 1]], np.float32), set()
    with (
        closing(TorcsVecEnv(2, **settings)) as ours,
        closing(DummyVecEnv([lambda: gymnasium.make("sim_bridge/Torcs-v0", **settings)] * 2)) as theirs,
    ):
        ours.seed(3), theirs.seed(3)
        np.testing.assert_equal(ours.reset(), theirs.reset())
        for _ in range(40):
            step = ours.step(actions)
            np.testing.assert_equal(step, theirs.step(actions))
            np.testing.assert_equal(ours.reset_infos, theirs.reset_infos)
            endings |= {(info["ending"], info["TimeLimit.truncated"]) for info in step[3]}
    assert endings >= {("time_limit", True), ("off_track", False)}


def test_the_cars_share_their_options_and_attributes():
    with closing(TorcsVecEnv(2)) as env:
        env.set_options({"start": {"from_start": [100, 200]}})
        env.reset()
        assert [info["from_start"] for info in env.reset_infos] == pytest.approx([100, 200], abs=1)
        assert env.get_attr("num_envs", 1) == [2] and not env.has_attr("nothing")
        for misuse in (lambda: env.set_options([{}, {}]), lambda: env.env_method("reset", indices=1)):
            with pytest.raises(RacerError, match="The cars share"):
                misuse()


@pytest.mark.slow
def test_the_example_trains_ppo_and_races_it(tmp_path):
    script = [sys.executable, ROOT / "examples/stable_baselines3_ppo.py", "2000"]
    done = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True)
    assert re.match(r"2048 steps; [a-z ]+; best lap: ", done.stdout), done.stderr
    assert len(PPO.load(tmp_path / "ppo.zip", device="cpu").ep_info_buffer) > 10
