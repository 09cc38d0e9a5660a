"""Batch stepping and learner updates, against their yardsticks. Everything runs on one core."""

import importlib.util
import os
import statistics
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import torch
from stable_baselines3 import TD3
from stable_baselines3.common.logger import Logger

import racer
from benchmarks.common import Targets, seconds_each, serving
from racer.algorithms.td3 import Td3
from racer.collect.problems import problem_of
from racer.config.layers import build_config
from racer.policies.flat_env import FlatEnv, make_vector
from racer.policies.shapes import Shapes
from racer.replay.buffer import ReplayBuffer
from racer.replay.transitions import Transitions
from sim_bridge.engines.batch import COMMAND_WIDTH, Order

CONFIG = build_config()
ROUNDS = 15  # short turns of each side, because a shared machine's speed drifts

GYM_TORCS_CLIENT = """
import time, snakeoil3_gym as snakeoil
client, began = snakeoil.Client(), time.perf_counter()
for _ in range(4000):
    client.get_servers_input(); snakeoil.drive_example(client); client.respond_to_server()
print((time.perf_counter() - began) / 4000)
"""


def stepping(cars: int) -> list[float]:
    """Seconds per 0.02 s of one racing car: bare SimUpdate; the batch transport; the whole vector environment."""
    policy = racer.load("g-track-1").policy
    with closing(make_vector("sim_bridge/Torcs-v0", cars, **problem_of(CONFIG).env_arguments())) as env:
        world, rounds = FlatEnv(env), []
        observation = world.reset(np.ones(cars, bool), seed=0)
        commands = np.zeros((cars, COMMAND_WIDTH))
        for _ in range(ROUNDS):
            whole = driven = 0.0
            for _ in range(10):
                actions, before, step = policy.actions(observation), env._referee.seconds.sum(), []
                whole += seconds_each(lambda: step.extend(world.step(actions)), 1)  # noqa: B023
                driven += step[4]["seconds"].sum() - before
                ended = step[2] | step[3]
                observation = world.reset(ended) if ended.any() else step[0]
            commands[:, 0] = Order.BARE_PHYSICS
            bare = seconds_each(lambda: env.fleet.obey(commands), 3) / cars / 10
            commands[:, 0], commands[:, 1:] = Order.DRIVE, env.cockpit.controls(env.telemetry)
            transport = seconds_each(lambda: env.fleet.obey(commands), 5) * 0.02 / env.telemetry.tick.sum()
            rounds.append((bare, transport, whole * 0.02 / driven))
    return np.median(rounds, 0).tolist()


def gym_torcs_tick() -> float:
    folder = Path(importlib.util.find_spec("gym_torcs").origin).parent
    with serving() as (_, port):
        return float(
            subprocess.check_output([sys.executable, "-c", GYM_TORCS_CLIENT, "-p", str(port)], cwd=folder).split()[-1]
        )


def updating(inputs: int) -> list[float]:
    """Seconds per update with sampling: ours; Stable-Baselines3's; our matrix products alone."""
    settings, random = CONFIG.learner, np.random.default_rng(0)
    shapes = Shapes(inputs, 2, (-1.0, -1.0), (1.0, 1.0))
    data = Transitions(
        *(random.random(shape, np.float32) for shape in ((9999, inputs), (9999, 2), 9999, 9999, (9999, inputs)))
    )
    learner, buffer = Td3(shapes, settings, CONFIG.net, 0), ReplayBuffer(shapes, 9999, random)
    buffer.add(data)

    spaces_only = gymnasium.Env()
    spaces_only.observation_space, spaces_only.action_space = (
        gymnasium.spaces.Box(0, 1, (inputs,)),
        gymnasium.spaces.Box(-1, 1, (2,)),
    )
    theirs = TD3(
        "MlpPolicy", spaces_only, buffer_size=9999, policy_kwargs={"net_arch": list(CONFIG.net.hidden)}, device="cpu"
    )
    theirs.set_logger(Logger(None, []))
    for row in zip(*data, strict=True):
        theirs.replay_buffer.add(row[0], row[4], row[1], row[2], False, [{}])

    def ours() -> None:
        learner.update(learner.tensors(buffer.sample(settings.batch_size)[0]))

    products, originals = [], (torch.bmm, torch.baddbmm)
    torch.bmm = lambda *factors, **out: (products.append(factors), originals[0](*factors, **out))[1]
    torch.baddbmm = lambda bias, *factors: (products.append(factors), originals[1](bias, *factors))[1]
    seconds_each(ours, settings.actor_every)
    torch.bmm, torch.baddbmm = originals
    rounds = [
        (
            seconds_each(ours, 40),
            seconds_each(lambda: theirs.train(20, settings.batch_size), 1) / 20,
            seconds_each(lambda: [torch.bmm(*factors) for factors in products], 20) / settings.actor_every,
        )
        for _ in range(ROUNDS)
    ]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    targets = Targets()
    for count in (CONFIG.loop.cars, 256):
        bare, transport, whole = stepping(count)
        print(
            f"{count} cars, µs per tick: SimUpdate {bare * 1e6:.1f}, batch {transport * 1e6:.1f}, with aids, "
            f"observation and reward {whole * 1e6:.1f}"
        )
        targets.check(f"batch stepping / bare SimUpdate, {count} cars", bare / transport, least=0.75)
        print(f"       the whole environment / bare SimUpdate: {bare / whole:.2f}")
    udp = gym_torcs_tick()
    print(f"gym-torcs over UDP: {udp * 1e6:.0f} µs per tick; batch stepping is {udp / transport:.1f} times as fast")
    our_update, their_update, products_only = updating(racer.load("g-track-1").policy.shapes.inputs)
    print(
        f"updates per second: {1 / our_update:.0f}, Stable-Baselines3 {1 / their_update:.0f}; share of the "
        f"matrix-product limit {products_only / our_update:.2f}"
    )
    targets.check("updates / Stable-Baselines3's", their_update / our_update, least=2)
    targets.exit()
