"""A policy races behind what it was trained behind, or is refused."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorWrapper
from stable_baselines3 import PPO
from stable_baselines3.common import vec_env
from stable_baselines3.common.monitor import Monitor

import racer
from sim_bridge.envs.single import TorcsEnv
from sim_bridge.envs.vector import TorcsVectorEnv
from sim_bridge.sb3 import TorcsVecEnv


def make(**settings):
    return gymnasium.make("sim_bridge/Torcs-v0", **settings)


def policy(observation):
    return [0, 1]


def stepping_anew(base, method="step"):
    return type("Hold", (base,), {method: lambda self, *action: getattr(base, method)(self, *action)})


def patched():
    env = make()
    env.step = lambda action: None
    return env


class Shaped(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward / 2


class Preset(TorcsEnv):
    def __init__(self):
        super().__init__(control_period=0.2)


Hold = stepping_anew(gymnasium.Wrapper)
UNKNOWN = {
    "wrapper": lambda: Hold(make()),
    "beneath a harmless one": lambda: Monitor(Hold(make())),
    "subclass of a harmless one": lambda: stepping_anew(wrappers.TimeLimit)(make(), 9),
    "subclass of a reward wrapper": lambda: stepping_anew(Shaped, "reset")(make()),
    "subclass of ours": lambda: stepping_anew(TorcsEnv)(),
    "subclass of our vector": lambda: stepping_anew(TorcsVectorEnv)(2),
    "subclass of our VecEnv": lambda: stepping_anew(TorcsVecEnv, "step_async")(2),
    "assigned step": patched,
    "sticky": lambda: wrappers.StickyAction(make(), 0.5),
    "skipping": lambda: wrappers.MaxAndSkipObservation(make()),
    "vector wrapper": lambda: stepping_anew(VectorWrapper)(TorcsVectorEnv(2)),
    "in SyncVectorEnv": lambda: SyncVectorEnv([make, lambda: Hold(make())]),
    "in AsyncVectorEnv": lambda: AsyncVectorEnv([lambda: Hold(make())], context="fork"),
    "in DummyVecEnv": lambda: vec_env.VecMonitor(vec_env.DummyVecEnv([make, lambda: Hold(make())])),
    "in SubprocVecEnv": lambda: vec_env.SubprocVecEnv([make, lambda: Monitor(Hold(make()))], "fork"),
    "subclass in SubprocVecEnv": lambda: vec_env.SubprocVecEnv([stepping_anew(TorcsEnv)], "fork"),
    "VecEnv wrapper": lambda: stepping_anew(vec_env.VecMonitor, "step_wait")(TorcsVecEnv(2)),
}
HARMLESS = {
    "statistics": lambda: wrappers.RecordEpisodeStatistics(wrappers.TimeLimit(make(control_period=0.2), 9)),
    "rewards": lambda: wrappers.NormalizeReward(wrappers.ClipReward(Shaped(make(control_period=0.2)), 0, 1)),
    "settings in a subclass": Preset,
    "vector": lambda: wrappers.vector.ClipReward(
        wrappers.vector.RecordEpisodeStatistics(gymnasium.make_vec("sim_bridge/Torcs-v0", 2, control_period=0.2)), 0, 1
    ),
    "SyncVectorEnv": lambda: SyncVectorEnv([Preset] * 2),
    "AsyncVectorEnv": lambda: AsyncVectorEnv([Preset], context="fork"),
    "DummyVecEnv": lambda: vec_env.VecCheckNan(vec_env.DummyVecEnv([lambda: Monitor(Preset())])),
    "SubprocVecEnv": lambda: vec_env.SubprocVecEnv([lambda: Monitor(make(control_period=0.2))], "fork"),
    "bare in SubprocVecEnv": lambda: vec_env.SubprocVecEnv([lambda: TorcsEnv(control_period=0.2)], "fork"),
    "TorcsVecEnv": lambda: vec_env.VecMonitor(TorcsVecEnv(2, control_period=0.2)),
}


@pytest.mark.parametrize("kind", UNKNOWN)
def test_what_is_not_known_to_be_harmless_is_refused(kind):
    with closing(UNKNOWN[kind]()) as env, pytest.raises(racer.RacerError, match="control_period"):
        racer.Driver.from_policy(policy, env)


@pytest.mark.parametrize("kind", HARMLESS)
def test_harmless_wrappers_are_looked_through(kind):
    with closing(HARMLESS[kind]()) as env:
        assert racer.Driver.from_policy(policy, env).interface.control_period == 0.2


def test_a_policy_that_was_trained_among_opponents_needs_none_of_them():
    with closing(make(opponents=[lambda state: {}], grid=2)) as env:
        assert racer.Driver.from_policy(policy, env).tracks == ("g-track-1",)


def test_environments_that_differ_are_refused():
    with closing(SyncVectorEnv([make, Preset])) as env, pytest.raises(racer.RacerError, match="differ"):
        racer.Driver.from_policy(policy, env)


def test_a_model_keeps_its_normalisation_when_it_is_given_the_plain_environment():
    with closing(vec_env.VecNormalize(vec_env.VecNormalize(TorcsVecEnv(1)))) as env, closing(make()) as plain:
        env.obs_rms.mean += 1
        env.venv.obs_rms.var *= 9
        model, seen = PPO("MlpPolicy", env, device="cpu", seed=0), np.full((1, 29), 0.5, np.float32)
        expected = model.predict(env.normalize_obs(env.venv.normalize_obs(seen)), deterministic=True)[0]
        for given in (env, plain):
            np.testing.assert_allclose(racer.Driver.from_policy(model, given).act(seen), expected, atol=1e-6)


def test_a_function_gets_pictures_transposed_as_its_environment_gave_them():
    shapes = []
    with closing(vec_env.VecTransposeImage(TorcsVecEnv(1, observation=["topdown", "motion"]))) as env:
        driver = racer.Driver.from_policy(lambda seen: shapes.append(seen["image"].shape) or [0, 1], env)
        driver.act(env.venv.observation_space.sample())
        assert shapes == [env.observation_space["image"].shape]


def test_a_model_that_was_trained_with_other_actions_is_refused():
    with closing(wrappers.RescaleAction(make(), np.float32(0), np.float32(1))) as env:
        model = PPO("MlpPolicy", env, device="cpu")
        with pytest.raises(racer.RacerError, match="trained with the actions"):
            racer.Driver.from_policy(model, env.unwrapped)
