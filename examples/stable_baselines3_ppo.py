"""Trains Stable-Baselines3's PPO on the fast batch, then has TORCS's race engine time it.

Run `python stable_baselines3_ppo.py [STEPS]`, with stable-baselines3 installed. It writes ppo.zip.
"""

import sys

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecMonitor

import racer
from sim_bridge.sb3 import TorcsVecEnv

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 40_000
torch.set_num_threads(1)  # more only slow a network this small

env = VecMonitor(
    TorcsVecEnv(
        32,
        track="g-track-1",
        observation=("motion", "lookahead"),
        reward="none",
        reward_terms={"pace": 0.02},  # scaled, so that returns are of the order of 1
        random_starts=1.0,
        time_limit=40,
    )
)
model = PPO(
    "MlpPolicy",
    env,
    n_steps=64,
    batch_size=256,
    learning_rate=1e-3,
    gamma=0.98,
    policy_kwargs={"log_std_init": -1},
    seed=0,
    device="cpu",
)
model.learn(steps)
model.save("ppo.zip")

driver = racer.Driver.from_policy(model, env)
env.close()
result = racer.evaluate(driver, laps=2, robots=False)[0]
print(f"{model.num_timesteps} steps; {result['outcome']}; best lap: {result['best_lap']}")
