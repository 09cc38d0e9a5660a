"""What other libraries do with an environment: they copy it, try keywords on it, and make tensors of it."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing

import cloudpickle
import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from helpers import ROOT, slow

import racer
from sim_bridge import gym_torcs
from sim_bridge.envs.goal import StopEnv
from sim_bridge.envs.single import TorcsEnv
from sim_bridge.envs.vector import TorcsVectorEnv
from sim_bridge.errors import RacerError
from sim_bridge.multi_agent import TorcsParallelEnv, parallel_env

ID, GOAL_ID = "sim_bridge/Torcs-v0", "sim_bridge/TorcsStop-v0"
AHEAD = np.array([0, 1], np.float32)


def sb3_env(**settings):
    from sim_bridge.sb3 import TorcsVecEnv

    return TorcsVecEnv(2, **settings)


MAKERS = {
    "single": lambda **settings: TorcsEnv(**settings),
    "wrapped": lambda **settings: gymnasium.make(ID, **settings),
    "vector": lambda **settings: gymnasium.make_vec(ID, 2, **settings),
    "goal": lambda **settings: StopEnv(**settings),
    "goal vector": lambda **settings: gymnasium.make_vec(GOAL_ID, 2, **settings),
    "sb3": sb3_env,
    "parallel": lambda **settings: parallel_env(2, **settings),
    "gym_torcs": lambda **settings: gym_torcs.TorcsEnv(throttle=True, **settings),
}
COPIERS = {"pickle": lambda env: pickle.loads(pickle.dumps(env)), "deepcopy": copy.deepcopy, "copy": copy.copy}


def start(env):
    if isinstance(env, gym_torcs.TorcsEnv):
        env.reset()
    elif hasattr(env, "step_async"):  # Stable-Baselines3's
        env.seed(1)
        env.reset()
    else:
        env.reset(seed=1)


def drive(env):
    """Gives the observation, reward and ending of the last of a few steps."""
    if isinstance(env, TorcsParallelEnv):
        action = dict.fromkeys(env.possible_agents, AHEAD)
    else:
        action = np.tile(AHEAD, (env.num_envs, 1)) if hasattr(env, "num_envs") else AHEAD
    return [env.step(action)[:3] for _ in range(5)][-1]


@pytest.mark.parametrize("kind", MAKERS)
def test_a_copy_drives_as_the_original_does_in_a_torcs_of_its_own(kind):
    with closing(MAKERS[kind](track="e-track-5", car="car1-ow1")) as env:
        copiers = [copier for name, copier in COPIERS.items() if (kind, name) != ("wrapped", "copy")]
        twins = [copier(env) for copier in copiers]
        start(env)
        first, second = drive(env), drive(env)
        start(env)
        drive(env)
        for twin in twins + [copier(env) for copier in copiers]:
            with closing(twin):
                with pytest.raises((RacerError, gymnasium.error.ResetNeeded), match="reset"):
                    drive(twin)
                start(twin)
                assert data_equivalence(drive(twin), first, exact=True)
        assert data_equivalence(drive(env), second, exact=True)


def test_a_copy_has_the_track_that_a_reset_chose_and_what_was_added_but_starts_of_its_own():
    terms = {"pace": 1}
    with closing(gymnasium.make_vec(ID, 2, random_starts=1, reward_terms=terms)) as env:
        env.reset(seed=0, options={"track": "forza", "car": "p406"})
        env.stage, terms["pace"] = 3, 99
        with closing(copy.deepcopy(env)) as one, closing(copy.deepcopy(one)) as other:
            assert (other.simulation, other.episode, other.spec) == (env.simulation, env.episode, env.spec)
            assert other.stage == 3 and other.simulation.track == ("forza",)
            assert one.reset()[1]["from_start"][0] != other.reset()[1]["from_start"][0]


class OnOneTrack(TorcsVectorEnv):
    def __init__(self, name):
        super().__init__(3, track=name)


def test_a_subclass_with_arguments_of_its_own_is_copied():
    twin = pickle.loads(pickle.dumps(OnOneTrack("forza")))
    assert (type(twin), twin.num_envs, twin.simulation.track) == (OnOneTrack, 3, ("forza",))


def test_opponents_that_have_been_used_up_are_not_lost_in_silence():
    with pytest.raises(RacerError, match=r"opponents is .* must be a list"):
        copy.deepcopy(TorcsEnv(opponents=iter(["scripted"])))


def _driven_from(pickled):
    with closing(pickle.loads(pickled)) as env:
        start(env)
        return drive(env)


def test_a_copy_in_another_process_has_the_users_functions_and_opponents():
    bonus = 7.0
    opponents = [racer.load("g-track-1"), lambda state: {"accel": 1 / bonus}, ROOT / "examples/mine.py", "scripted"]
    terms = {(lambda step: np.full(len(step.seconds), bonus)): 1}
    with closing(TorcsEnv(reward="none", reward_terms=terms, opponents=opponents, grid=2)) as env:
        start(env)
        here = drive(env)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
            there = worker.submit(_driven_from, cloudpickle.dumps(env)).result()
    assert here[1] == bonus and data_equivalence(here, there, exact=True)


@pytest.mark.parametrize("kind", MAKERS)
def test_an_unknown_keyword_is_a_type_error_in_pythons_words_with_our_hint(kind):
    with pytest.raises(TypeError, match=r"got an unexpected keyword argument 'trak'.*Did you mean track") as caught:
        MAKERS[kind](trak="forza")
    assert isinstance(caught.value, RacerError)


def rolled_out(env, steps=30):
    from torchrl.envs import check_env_specs

    with closing(env):
        check_env_specs(env)
        return env.rollout(steps, break_when_any_done=False)


@pytest.mark.parametrize("name", [ID, GOAL_ID])
def test_torchrl_makes_and_rolls_out_the_single_environment(name):
    from torchrl.envs import GymEnv

    rollout = rolled_out(GymEnv(name, time_limit=1, control_period=0.1))
    assert rollout.batch_size == (30,) and rollout["next", "truncated"].sum() in (2, 3)


@pytest.mark.parametrize("mode", ["Disabled", "SameStep"])
def test_torchrl_rolls_out_the_vector_environment(mode):
    from torchrl.envs import GymWrapper

    def always_ahead(tensordict):
        return tensordict.set("action", tensordict["observation"].new_tensor(np.tile(AHEAD, (3, 1))))

    with closing(GymWrapper(gymnasium.make_vec(ID, 3, autoreset_mode=mode, time_limit=1))) as env:
        rollout = env.rollout(30, always_ahead, break_when_any_done=False)
    with closing(TorcsEnv(time_limit=1)) as alone:
        first, ended = alone.reset()[0], False
        while not ended:
            last, _, _, ended, _ = alone.step(AHEAD)
    end = int(rollout["next", "truncated"][0].nonzero()[0, 0])
    assert rollout.batch_size == (3, 30)
    np.testing.assert_allclose(rollout["next", "observation"][0, end], last, atol=0.02)
    np.testing.assert_allclose(rollout["observation"][0, end + 1], first, atol=0.02)


@pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL is tested")
def test_torchrl_rolls_out_the_parallel_environment_with_its_state():
    from torchrl.envs.libs.pettingzoo import PettingZooWrapper

    race = parallel_env(2, time_limit=1)
    rollout = rolled_out(PettingZooWrapper(race, return_state=True, use_mask=True, done_on_any=False))
    assert rollout["state"].shape == (30, *race.state_space.shape) and rollout["next", "done"].sum() >= 2
    assert {race.endings[int(index)] for index in rollout["next", "car", "info", "ending"].unique()} == {
        "",
        "time_limit",
    }


@pytest.mark.parametrize("vector", [gymnasium.vector.SyncVectorEnv, slow(gymnasium.vector.AsyncVectorEnv)])
def test_cleanrl_makes_its_environments_and_reads_their_episodes(vector):
    def make():
        env = gymnasium.wrappers.FlattenObservation(gymnasium.make(f"sim_bridge:{ID}", time_limit=1))
        env = gymnasium.wrappers.ClipAction(gymnasium.wrappers.RecordEpisodeStatistics(env))
        return gymnasium.wrappers.NormalizeReward(gymnasium.wrappers.NormalizeObservation(env))

    with closing(vector([make, make], autoreset_mode="SameStep")) as envs:
        envs.reset(seed=1)
        infos = [envs.step(np.tile(3 * AHEAD, (2, 1)))[4] for _ in range(25)]
    finals = [info["final_info"] for info in infos if "final_info" in info]
    assert len(finals) == 2 and all((final["episode"]["r"] > 0).all() for final in finals)
    assert list(finals[0]["ending"]) == ["time_limit"] * 2
