"""From teachers to a driver: demonstrations, their pairs, the actor, and then the critic."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, replace

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from racer.algorithms import make_learner
from racer.collect.problems import problem_of
from racer.config.phases import solo_phase
from racer.config.schema import Config
from racer.consent import remember, requests_in
from racer.drivers.driver import Driver
from racer.imitation.actor import fit_actor
from racer.imitation.critic import with_fitted_critic
from racer.imitation.demonstrations import Demonstration, Teacher, demonstrations_by, usual_tracks
from racer.imitation.displacement import displaced
from racer.imitation.pairs import all_pairs
from racer.policies.foreign import from_env
from racer.training.layers import build_config
from sim_bridge.envs.vector import TorcsVectorEnv
from sim_bridge.errors import RacerError, require
from sim_bridge.settings import Values, merged
from sim_bridge.torcs.preflight import LITRES_PER_KM

DISPLACED_COPIES = 2
LEAST_RANGE = 5  # laps that a clone's fuel must last, which is the length of `racer evaluate`


@contextmanager
def _one_thread() -> Iterator[None]:
    """The networks are too small for more to pay."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(threads)


def _student_config(teachers: Sequence[Teacher], preset: str, values: Values) -> Config:
    usual = {"track": usual_tracks(teachers), "car": teachers[0].car, "torcs": teachers[0].torcs}
    config = build_config(preset, merged({"sim": usual}, values))
    if config.racecraft:  # a clone is a solo network, which can be taught that afterwards
        config = solo_phase(config)
    if config.env or config.sim.connect or config.start_from:
        raise RacerError(
            "A clone learns to race in the local engine, from scratch. Leave out env, connect and start_from."
        )
    remember(requests_in(asdict(config)))  # it is the user's own, or has their consent
    return config.resolved()


def _fuel_like(demonstrations: Sequence[Demonstration]) -> float:
    """A robot starts light, and its braking points are too late for a full tank. 0 is a full tank."""
    for_the_range = max(LEAST_RANGE * LITRES_PER_KM[-1] * race.track.length / 1000 for race in demonstrations)
    teachers = np.nanmax([0, *(race.states.fuel[0] for race in demonstrations)])
    litres = math.ceil(max(for_the_range, teachers))
    return float(litres) if litres < min(race.tank for race in demonstrations) else 0.0


@_one_thread()
def clone(
    teachers: Sequence[Teacher], preset: str, values: Values, laps: int, updates: int, critic_steps: int
) -> Driver:
    """The values are settings of a config. They default to the first teacher's tracks, TORCS, car and fuel."""
    require(isinstance(updates, int) and 1 <= updates <= 10**8, "updates", updates, "from 1 to 100,000,000")
    require(isinstance(critic_steps, int) and critic_steps >= 0, "critic_steps", critic_steps, "0 or more")
    began, config = time.monotonic(), _student_config(teachers, preset, values)
    problem, random = problem_of(config), np.random.default_rng(config.seed)
    flat_env = problem.make_env(config.sim.track_count)
    with closing(flat_env.env) as student:
        assert isinstance(student, TorcsVectorEnv)
        env_info = problem.env_info(flat_env)
        learner = make_learner(config, env_info.shapes)
        if learner.net.state_size:
            raise RacerError("Cloning fits single steps, so it takes no recurrent network. Use net.frame_stack.")
        demonstrations = demonstrations_by(teachers, student, laps, random)
    copies = 0 if "camera" in student.cockpit.needs else DISPLACED_COPIES  # a picture cannot be displaced
    made_up = [displaced(race, student, random) for race in demonstrations for _ in range(copies)]
    inputs, actions = all_pairs([*demonstrations, *made_up], student.interface, env_info.shapes, random)
    targets = from_env(actions, env_info.shapes)
    fit_actor(learner.net, learner.tensor(inputs), learner.tensor(targets), updates, config.learner.encoder_rate)

    config = replace(config, sim=replace(config.sim, fuel=config.sim.fuel or _fuel_like(demonstrations)))
    policy = learner.policy()
    if critic_steps and len(learner.net.critics) and student.can_place_cars:  # over UDP it would take too long
        policy = with_fitted_critic(policy, config, critic_steps)
    training = {
        "preset": config.preset,
        "seed": config.seed,
        "teachers": [teacher.name for teacher in teachers],
        "steps": sum(len(race.controls) for race in demonstrations),
        "seconds": round(time.monotonic() - began, 1),
        "reward_scale": config.learner.reward_scale,
    }
    return replace(problem_of(config).driver(policy, env_info), training=training, name="clone")
