"""Gives a clone a critic. Training would otherwise steer it by an untrained one, and ruin it in the first updates."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from racer.algorithms import make_learner
from racer.collect.local import InProcess
from racer.config.schema import Config
from racer.policies.network import TrainedPolicy
from racer.training.loops import make_loop
from racer.training.loops.base import Clock
from sim_bridge.settings import overlay

FROZEN = 1e-9  # the least step size that a config takes
POLICY_EVALUATION = {
    "learner": {"actor_rate": FROZEN, "encoder_rate": FROZEN},
    "noise": {"warm_up": 0},
    "loop": {"kind": "plain", "trial_every": 10**12},
}


def with_fitted_critic(clone: TrainedPolicy, config: Config, steps: int) -> TrainedPolicy:
    """The clone drives with training's noise, and the learner values what it does. It drives as before."""
    config = overlay(config, POLICY_EVALUATION)
    with closing(InProcess(config, (config.seed,), None)) as pool:
        learner, clock = make_learner(config, pool.env_info.shapes), Clock()
        learner.start_from(clone)
        loop = make_loop(config, learner, clock, np.random.default_rng(config.seed))
        while clock.steps < steps:
            pool.submit(loop.request(config.loop.round_steps))
            rollout = pool.receive()
            clock.steps += rollout.steps
            loop.learn(rollout)
    of_the_critic = (learner.net.critics.prefix, "support")
    critic = {name: array for name, array in learner.policy().weights.items() if name.startswith(of_the_critic)}
    return replace(clone, weights=clone.weights | critic)
