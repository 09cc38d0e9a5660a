"""Wall time until a noise-free valid lap of g-track-1 beats the best robot's: ours, and Stable-Baselines3's TD3
on the same environment. Their clock stops while they are tested, and they are cut off at a multiple of our time.

    python -m benchmarks.time_to_beat [MULTIPLE]
"""

import sys
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import TD3
from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise, VectorizedActionNoise
from stable_baselines3.common.vec_env import DummyVecEnv

import racer
from benchmarks.common import Targets, scratch
from racer.collect.problems import problem_of
from racer.config.layers import build_config
from racer.training.run_folder import RunFolder

CONFIG = build_config()
OUR_STEPS = 60_000
TEST_PERIOD = 8.0  # seconds


def make_env() -> gymnasium.Env[Any, Any]:
    return gymnasium.make("sim_bridge/Torcs-v0", **problem_of(CONFIG).env_arguments())


def best_lap(act: Callable[[Any], Any]) -> float:
    with closing(make_env()) as env:
        observation, laps, ended = env.reset(options={"race_laps": 2})[0], [np.inf], False
        while not ended:
            observation, _, terminated, truncated, info = env.step(act(observation))
            laps.append(info["lap_time"] or np.inf)
            ended = terminated or truncated
    return min(laps)


def ours(goal: float) -> float:
    with scratch() as folder:
        history = RunFolder(racer.train(steps=OUR_STEPS, out=folder, loop={"trial_laps": 2}).folder).history()
    return min((record["seconds"] for record in history if record.get("eval/lap_time", np.inf) < goal), default=np.inf)


def theirs(model: TD3, goal: float, limit: float) -> tuple[float, float]:
    """Seconds used, and the best lap by then."""
    used, best = 0.0, np.inf
    while used < limit and best >= goal:
        began = time.monotonic()
        while time.monotonic() - began < TEST_PERIOD:
            model.learn(64, reset_num_timesteps=False)
        used += time.monotonic() - began
        best = min(best, best_lap(lambda observation: model.predict(observation, deterministic=True)[0]))
    model.env.close()
    return used, best


def matched() -> TD3:
    """Our network, rates, targets, noise, cars and update ratio. It has one step size for all networks."""
    learner, cars = CONFIG.learner, CONFIG.loop.cars
    env = DummyVecEnv(
        [lambda: gymnasium.wrappers.TransformReward(make_env(), lambda reward: learner.reward_scale * reward)] * cars
    )
    pull = np.array(CONFIG.noise.theta)
    noise = OrnsteinUhlenbeckActionNoise(
        np.zeros(2), 0.6 * np.array(CONFIG.noise.sigma) * np.sqrt(2 * pull), pull, CONFIG.step_seconds
    )
    return TD3(
        "MlpPolicy",
        env,
        learner.actor_rate,
        CONFIG.replay.capacity,
        CONFIG.loop.learning_starts,
        learner.batch_size,
        learner.tau,
        learner.gamma,
        gradient_steps=round(cars * CONFIG.loop.updates_per_step),
        action_noise=VectorizedActionNoise(noise, cars),
        n_steps=learner.n_step,
        target_policy_noise=learner.target_noise,
        policy_kwargs={"net_arch": list(CONFIG.net.hidden)},
        seed=0,
        device="cpu",
    )


if __name__ == "__main__":
    multiple, targets = float(sys.argv[1]) if sys.argv[1:] else 12, Targets()
    robot = racer.evaluate("scripted", laps=1)[0]["robot_best_lap"]
    print(f"ours: under {robot} s after {(our_time := ours(robot)):.1f} s", flush=True)
    for name, make in (
        ("defaults", lambda: TD3("MlpPolicy", make_env(), seed=0, device="cpu")),
        ("matched settings", matched),
    ):
        torch.set_num_threads(2 if name == "defaults" else 1)  # at our sizes one thread is the faster
        seconds, lap = theirs(make(), robot, multiple * our_time)
        bound = "=" if lap < robot else "<"
        print(
            f"Stable-Baselines3, {name}: best lap {lap:.3f} after {seconds:.0f} s; our time / theirs {bound} "
            f"{our_time / seconds:.3f}",
            flush=True,
        )
        if name == "defaults":
            targets.check("our time / Stable-Baselines3's with its defaults, at most", our_time / seconds, most=0.1)
    targets.exit()
