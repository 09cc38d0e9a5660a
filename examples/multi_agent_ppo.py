"""Four cars learn to race one another with one policy, by PettingZoo's recipe for Stable-Baselines3.

Run `python multi_agent_ppo.py [STEPS]`, with pettingzoo, supersuit and stable-baselines3 installed.
"""

import sys

import supersuit
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecMonitor

from sim_bridge.multi_agent import parallel_env

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
torch.set_num_threads(1)  # more only slow a network this small

race = parallel_env(cars=4, track="g-track-1", reward="none", reward_terms={"pace": 0.02}, time_limit=40)
env = supersuit.black_death_v3(race)  # a car that is out sees zeros until the race ends
env = supersuit.pettingzoo_env_to_vec_env_v1(env)
env = VecMonitor(supersuit.concat_vec_envs_v1(env, 2, base_class="stable_baselines3"))  # two copies, with a TORCS each

model = PPO("MlpPolicy", env, n_steps=256, batch_size=256, learning_rate=1e-3, gamma=0.98, device="cpu")
model.learn(steps)
print(f"Trained for {model.num_timesteps} steps, in {env.episode_count // 4} races.")
env.close()

observations, infos = race.reset(seed=0)
while race.agents:
    actions = {car: model.predict(observations[car], deterministic=True)[0] for car in race.agents}
    observations, rewards, terminations, truncations, latest = race.step(actions)
    infos |= latest
race.close()
for car, info in infos.items():
    print(f"{car}: {info['distance']:.0f} m in {info['seconds']:.0f} s, ended by {race.endings[info['ending']]}")
