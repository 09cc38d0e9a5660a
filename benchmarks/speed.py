"""Batch stepping and learner updates, against their yardsticks. Everything runs on one core."""

import importlib.util
import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

import racer
from benchmarks.common import DEFAULT_DRIVER, ROUNDS, seconds_each, serving, torcs_seconds
from benchmarks.report import Report
from benchmarks.updates import check_updates
from racer.collect.problems import problem_of
from racer.training.layers import build_config
from sim_bridge.engines.protocol import COMMAND, Kind
from sim_bridge.envs.vector import TorcsVectorEnv
from sim_bridge.pilots.scripted import ScriptedPilot
from sim_bridge.scr.client import ScrClient

CONFIG = build_config()
TICK = 0.02  # seconds
STEPS = 500  # of the environment; longer than an episode, so that resets count in full
NOISE = 0.6  # on the driver's actions, so that cars crash as they do in training

GYM_TORCS_CLIENT = """
import time, snakeoil3_gym as snakeoil
client, began = snakeoil.Client(), time.perf_counter()
for _ in range(4000):
    client.get_servers_input(); snakeoil.drive_example(client); client.respond_to_server()
print((time.perf_counter() - began) / 4000)
"""


def stepping(cars: int, autoreset_mode: str) -> tuple[float, float]:
    """CPU seconds per simulated second of one racing car: bare SimUpdate, and the whole environment with its resets."""
    policy, random = racer.load(DEFAULT_DRIVER).policy, np.random.default_rng(0)
    settings = problem_of(CONFIG).env_arguments()
    bare_commands = np.zeros(cars, COMMAND)
    bare_commands["kind"], bare_commands["period"] = Kind.BARE_PHYSICS, settings["control_period"]
    with closing(TorcsVectorEnv(cars, autoreset_mode=autoreset_mode, **settings)) as env:
        observation, _ = env.reset(seed=0)
        bare = whole = driven = 0.0
        for _ in range(STEPS):
            actions = policy.actions(observation[:, : policy.shapes.inputs])
            actions = np.clip(actions + random.normal(0, NOISE, actions.shape), -1, 1)
            driving = ~env.scorer.ended  # the others spend this step on their reset
            torcs_began, python_began = torcs_seconds(env), time.process_time()
            observation = env.step(actions)[0]
            whole += time.process_time() - python_began
            torcs_stepped = torcs_seconds(env)
            whole += torcs_stepped - torcs_began
            driven += env.engines.periods["seconds"][driving].sum()
            env.engines.run(bare_commands)
            bare += torcs_seconds(env) - torcs_stepped
    return bare / (STEPS * cars * settings["control_period"]), whole / driven


def gym_torcs_tick() -> float:
    folder = Path(importlib.util.find_spec("gym_torcs").origin).parent
    with serving() as (_, port):
        return float(
            subprocess.check_output([sys.executable, "-c", GYM_TORCS_CLIENT, "-p", str(port)], cwd=folder).split()[-1]
        )


def our_client_tick() -> float:
    """The same job: a rule-based driver on every state of the same server."""
    pilot = ScriptedPilot()
    with serving() as (_, port), closing(ScrClient(("127.0.0.1", port), pilot.angles)) as client:
        client.connect()
        return seconds_each(lambda: client.send(pilot(client.receive())), 4000)


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    threadpool_limits(1)
    torch.set_flush_denormal(True)
    report = Report()
    cars = CONFIG.loop.cars
    for mode in ("SameStep", "NextStep"):  # the first observes twice in a step that ends an episode, as training does
        bare, whole = np.median([stepping(cars, mode) for _ in range(ROUNDS)], 0)
        report.figure(f"µs of a car's tick in bare SimUpdate, {mode}", f"{bare * TICK * 1e6:.1f}")
        report.figure(f"µs of a car's tick in the whole environment, {mode}", f"{whole * TICK * 1e6:.1f}")
        report.check(f"the whole environment / bare SimUpdate, {mode}", bare / whole, least=0.8)
    theirs, ours = 1e6 * np.median([(gym_torcs_tick(), our_client_tick()) for _ in range(ROUNDS)], 0)
    report.figure("µs of a tick over UDP with gym-torcs's client", round(theirs))
    report.figure("µs of a tick over UDP with our client", round(ours))
    report.check("our client's tick / gym-torcs's", ours / theirs, most=1)
    check_updates(report)
    report.finish()
