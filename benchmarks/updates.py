"""The default recipe's update, sampling included, against RLtools's and a bare matrix product. Part of `speed`.

RLtools needs the extra `peers`, and Debian's g++, python3-dev and libopenblas-dev. It has no layer norm to pay for.
"""

import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import gymnasium
import numpy as np
import torch

import racer
from benchmarks.common import DEFAULT_DRIVER
from benchmarks.report import Report
from racer.algorithms import make_learner
from racer.replay.buffer import ReplayBuffer
from racer.training.layers import build_config

CONFIG = build_config()
SHAPES = racer.load(DEFAULT_DRIVER).policy.shapes
ROUNDS, UPDATES = 15, 64  # short turns of each side, because a shared machine's speed drifts
PRODUCTS = ((256, 128, 128), (256, 256, 256), (512, 512, 512), (1024, 1024, 1024))  # rows, depth, columns


def cpu_seconds(work: Callable[[], object], times: int = 1) -> float:
    """For each time."""
    began = time.process_time()
    for _ in range(times):
        work()
    return (time.process_time() - began) / times


def update_flops() -> float:
    """Of the matrix products that an update cannot do without."""
    learner, hidden = CONFIG.learner, CONFIG.net.hidden
    actor = [inputs * outputs for inputs, outputs in pairwise((SHAPES.inputs, *hidden, SHAPES.actions))]
    critic = [inputs * outputs for inputs, outputs in pairwise((SHAPES.inputs + SHAPES.actions, *hidden, 1))]

    def training(layers: list[int]) -> int:
        """Forward, the weights' gradients, and the inputs' of all layers but the first."""
        return 2 * sum(layers) + sum(layers[1:])

    targets = sum(actor) + learner.critics * sum(critic)
    through_critic = sum(critic) + sum(critic[1:]) + SHAPES.actions * hidden[0]
    actor_step = (training(actor) + through_critic) / learner.actor_every
    return 2 * learner.batch_size * (targets + learner.critics * training(critic) + actor_step)


def best_product_rate() -> float:
    """FLOP/s: the best of numpy's and torch's libraries, at any of these sizes."""
    rates = []
    for rows, depth, columns in PRODUCTS:
        flops = 2 * rows * depth * columns
        left, right, out = torch.rand(rows, depth), torch.rand(depth, columns), torch.empty(rows, columns)
        arrays = (left.numpy(), right.numpy())
        for product in (partial(torch.mm, left, right, out=out), partial(np.matmul, *arrays, out=out.numpy())):
            rates.append(flops / cpu_seconds(product, max(1, int(1e9 / flops))))
    return max(rates)


def our_updates() -> Callable[[], float]:
    random = np.random.default_rng(0)
    learner, buffer = make_learner(CONFIG, SHAPES), ReplayBuffer(SHAPES, CONFIG.replay.capacity, random)
    buffer.add(buffer.stored._make(random.random(column.shape, np.float32) for column in buffer.stored))

    def round_of_updates() -> None:
        learner.update_many(buffer.stored, buffer.random_places((UPDATES, CONFIG.learner.batch_size)))

    return lambda: cpu_seconds(round_of_updates) / UPDATES


class RandomNumbers(gymnasium.Env[Any, Any]):
    spec = gymnasium.envs.registration.EnvSpec("RandomNumbers", max_episode_steps=400)
    observation_space = gymnasium.spaces.Box(0, 1, (SHAPES.inputs,))
    action_space = gymnasium.spaces.Box(-1, 1, (SHAPES.actions,))

    def reset(self, **arguments: Any) -> Any:
        return self.np_random.random(SHAPES.inputs, np.float32), {}

    def step(self, action: Any) -> Any:
        return self.reset()[0], self.np_random.random(), False, False, {}


def rltools_updates() -> Callable[[], float]:
    """It makes one update per step. The time of the environment's step is taken off."""
    os.environ["RL_TOOLS_DISABLE_MKL"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import rltools

    batch, width = CONFIG.learner.batch_size, CONFIG.net.hidden[0]
    sizes = {
        "ACTOR_BATCH_SIZE": batch,
        "CRITIC_BATCH_SIZE": batch,
        "ACTOR_HIDDEN_DIM": width,
        "CRITIC_HIDDEN_DIM": width,
    }
    state = rltools.TD3(RandomNumbers, enable_evaluation=False, force_blas=True, **sizes, STEP_LIMIT=10_000).State(0)
    cpu_seconds(state.step, 2 * batch)  # until it has a batch to learn from
    stepping = cpu_seconds(partial(RandomNumbers().step, None), 1000)
    return lambda: cpu_seconds(state.step, UPDATES) - stepping


def check_updates(report: Report) -> None:
    measures = (our_updates(), rltools_updates(), best_product_rate)
    our_seconds, their_seconds, rates = zip(*([measure() for measure in measures] for _ in range(ROUNDS)), strict=True)
    ours, theirs = statistics.median(our_seconds), statistics.median(their_seconds)
    rate, flops = max(rates), update_flops()
    report.figure("our updates a second", round(1 / ours))
    report.figure("RLtools's updates a second", round(1 / theirs))
    report.figure("MFLOP of an update", round(flops / 1e6))
    report.figure("GFLOP/s of torch's or numpy's quickest product", round(rate / 1e9))
    report.check("updates / RLtools's", theirs / ours, least=1.3)
    report.check("the update's GFLOP/s / that product's", flops / ours / rate, least=0.65)
