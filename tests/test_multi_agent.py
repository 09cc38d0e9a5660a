"""PettingZoo's and SuperSuit's recipes, on a race of several agents."""

import re
import subprocess
import sys
from contextlib import closing
from numbers import Real

import numpy as np
import pytest
import supersuit
from helpers import ROOT, alive, family, slow
from pettingzoo.test import api_test
from pettingzoo.test.state_test import test_parallel_env as parallel_state_test

from sim_bridge import multi_agent
from sim_bridge.errors import RacerError
from sim_bridge.multi_agent import parallel_env

AHEAD, FULL_LOCK = [0.0, 1.0], [1.0, 1.0]


def test_black_death_learns_of_the_end_and_the_next_race_starts():
    with closing(supersuit.black_death_v3(parallel_env(2))) as env:
        for _ in range(2):
            env.reset(seed=0)
            steps = 0
            while env.agents:
                terminations = env.step(dict.fromkeys(env.agents, FULL_LOCK))[2]
                steps += 1
            assert 5 < steps < 200 and terminations == {"car_0": True, "car_1": True}


def test_supersuit_skips_and_stacks_frames():
    with closing(supersuit.frame_stack_v1(supersuit.frame_skip_v0(parallel_env(2), 3), 2)) as env:
        env.reset(seed=0)
        observations, *_, infos = env.step(dict.fromkeys(env.agents, AHEAD))
    assert infos["car_0"]["seconds"] == pytest.approx(0.3, abs=0.03)
    assert len(observations["car_0"]) == 2 * env.unwrapped.observation_space("car_0").shape[0]


def test_actions_for_a_race_that_is_not_under_way_are_refused():
    with closing(parallel_env(1, time_limit=0.01)) as env:
        for ask in (lambda: env.step({}), env.state):
            with pytest.raises(RacerError, match=r"Call reset\(\)"):
                ask()
        env.reset()
        env.step({"car_0": AHEAD})
        assert env.step({}) == ({}, {}, {}, {}, {})
        with pytest.raises(RacerError, match=r"Call reset\(\)"):
            env.step({"car_0": AHEAD})


def test_infos_are_numbers_and_name_the_ending():
    def moving(step):
        return step.after.speed_x > 30

    with closing(parallel_env(2, endings=[moving], time_limit=3)) as env:
        infos = env.reset()[1]
        assert [info["ending"] for info in infos.values()] == [0, 0]
        while env.agents:
            infos |= env.step({"car_0": AHEAD, "car_1": [0, -1]})[4]
    assert all(isinstance(value, Real) for info in infos.values() for value in info.values())
    assert [env.endings[info["ending"]] for info in infos.values()] == ["moving", "time_limit"]


@pytest.mark.parametrize("observation", [("motion", "traffic"), ("motion", "topdown")])
def test_the_state_holds_every_car_also_a_retired_one(observation):
    with closing(parallel_env(2, track="e-track-4", track_limit=0.5, observation=observation)) as env:
        env.reset(options={"start": {"from_start": [600, 200], "speed": 100, "track_pos": [0.6, 0]}})
        env.step({"car_0": AHEAD, "car_1": AHEAD})
        seen = env.step({"car_1": AHEAD})[0]["car_1"]
        numbers = next(part for part in seen.values() if part.ndim == 1) if isinstance(seen, dict) else seen
        retired, racing = env.state().reshape(2, -1)
        assert env.state() in env.state_space and (retired[-1], racing[-1]) == (0, 1)
        np.testing.assert_array_equal(racing[:-2], numbers)
        assert np.array([retired[-2], racing[-2]]) * env.vector.track_lengths == pytest.approx([605, 205], abs=5)


def test_a_relaunch_cuts_no_race_short():
    with closing(parallel_env(2, relaunch_every=1, time_limit=4)) as env:
        for _ in range(3):
            infos = env.reset()[1]
            while env.agents:
                infos |= env.step({"car_0": FULL_LOCK, "car_1": [0, -1]})[4]
            assert infos["car_0"]["seconds"] < 4 and env.endings[infos["car_1"]["ending"]] == "time_limit"
        assert env.vector.engines.launches > 1


@pytest.mark.filterwarnings("ignore::UserWarning")  # its advice on style
def test_pettingzoo_accepts_the_state_and_the_form_in_which_agents_take_turns():
    with closing(parallel_env(2)) as race:
        parallel_state_test(race)
    with closing(multi_agent.env(3, time_limit=4)) as env:
        api_test(env, num_cycles=100)


@pytest.mark.parametrize("processes", [1, slow(2)])
def test_the_tutorial_trains_ppo_on_four_cars_through_several_races(processes):
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import VecMonitor

    before = set(family())
    with closing(supersuit.black_death_v3(parallel_env(4, time_limit=2))) as race:
        race.reset(seed=0)
        cars = supersuit.pettingzoo_env_to_vec_env_v1(race)
        copies = supersuit.concat_vec_envs_v1(cars, 2, num_cpus=processes, base_class="stable_baselines3")
        with closing(VecMonitor(copies)) as env:
            model = PPO("MlpPolicy", env, n_steps=80, batch_size=320, n_epochs=1, device="cpu").learn(1280)
            assert sum(child.name() == "torcs-bin" for child in set(family()) - before if alive(child)) == 3
    assert env.episode_count >= 3 * 8 and np.mean([episode["r"] for episode in model.ep_info_buffer]) != 0


@pytest.mark.slow
def test_the_example(tmp_path):
    script = [sys.executable, ROOT / "examples/multi_agent_ppo.py", "8000"]
    output = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert int(re.search(r"in (\d+) races", output)[1]) >= 3
    assert len(re.findall(r"car_\d: -?\d+ m in \d+ s, ended by \w+", output)) == 4
