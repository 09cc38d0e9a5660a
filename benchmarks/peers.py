"""SBX's TD3 on our batch of cars, with all of the default recipe that it can express.

SBX is Stable-Baselines3 in JAX, and the quicker of the two. It needs the extra `peers`.
"""

from typing import Any

import numpy as np
import optax
import sbx
from stable_baselines3.common.noise import VectorizedActionNoise
from stable_baselines3.common.vec_env import VecEnvWrapper

from racer.collect.problems import problem_of
from racer.policies.noise import Explorer
from racer.training.layers import build_config
from sim_bridge.arrays import Array
from sim_bridge.sb3 import TorcsVecEnv

CONFIG = build_config()
LEARNER, LOOP = CONFIG.learner, CONFIG.loop
ENV_SETTINGS = problem_of(CONFIG).env_arguments()


class ScaledReward(VecEnvWrapper):
    def reset(self) -> Any:
        return self.venv.reset()

    def step_wait(self) -> Any:
        observations, rewards, ended, infos = self.venv.step_wait()
        return observations, LEARNER.reward_scale * rewards, ended, infos


class OurNoise(VectorizedActionNoise):
    """One array operation for all cars, where their own class loops."""

    def __init__(self, seed: int) -> None:
        self._explorer = Explorer(CONFIG.noise, LOOP.cars, 2, CONFIG.step_seconds, np.random.default_rng(seed))
        self.progress = 0.0

    def reset(self, indices: Any = None) -> None:
        self._explorer.reset(np.isin(np.arange(LOOP.cars), range(LOOP.cars) if indices is None else indices))

    def __call__(self) -> Array:
        return self._explorer.explore(np.zeros((LOOP.cars, 2)), self.progress)


class Sbx:
    def __init__(self, seed: int) -> None:
        self._noise = OurNoise(seed)
        network = {"net_arch": list(CONFIG.net.hidden), "layer_norm": True}
        network["optimizer_class"] = optax.inject_hyperparams(optax.adam)  # so that its step sizes can change
        self.model = sbx.TD3(
            "MlpPolicy",
            ScaledReward(TorcsVecEnv(LOOP.cars, **ENV_SETTINGS)),
            learning_rate=LEARNER.actor_rate,
            qf_learning_rate=LEARNER.rate,
            buffer_size=CONFIG.replay.capacity,
            learning_starts=CONFIG.noise.warm_up,
            batch_size=LEARNER.batch_size,
            tau=LEARNER.tau,
            gamma=LEARNER.gamma,
            train_freq=LOOP.round_steps,
            gradient_steps=round(LOOP.round_steps * LOOP.cars * LOOP.updates_per_step),
            action_noise=self._noise,
            n_steps=LEARNER.n_step,
            target_policy_noise=LEARNER.target_noise,
            policy_kwargs=network,
            seed=seed,
            device="cpu",
        )

    def _set_rates(self, actor: float, critic: float) -> None:
        for state, rate in ((self.model.policy.actor_state, actor), (self.model.policy.qf_state, critic)):
            rates = state.opt_state.hyperparams
            rates["learning_rate"] = 0 * rates["learning_rate"] + rate  # an array still, or JAX would compile again

    def act(self, observation: Array) -> Array:
        return self.model.predict(observation, deterministic=True)[0]

    def learn(self, steps: int, progress: float) -> None:
        """Step sizes and noise decay with the progress, as ours do."""
        share = 1 + (LEARNER.final_rate - 1) * progress
        self._set_rates(share * LEARNER.actor_rate, share * LEARNER.rate)
        self._noise.progress = progress
        self.model.learn(steps, reset_num_timesteps=False)
