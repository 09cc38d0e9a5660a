"""Drives a vector environment with a policy and noise, and turns its steps into transitions."""

from typing import Any, NamedTuple

import numpy as np

from racer.collect.acting import Actor
from racer.collect.careless import CarelessCars
from racer.collect.evaluator import Evaluator
from racer.collect.messages import EpisodeEnd, Explore, Rollout
from racer.collect.problems import Problem
from racer.policies.flat_env import FlatEnv
from racer.policies.noise import Explorer
from racer.replay.transitions import Transitions, joined
from sim_bridge.arrays import Array


class Step(NamedTuple):
    """One step of every car."""

    transitions: Transitions  # those that it completes
    rewards: Array
    starts: Array
    ended: Array
    usable: Array
    noise: Array


class Sampler:
    def __init__(self, problem: Problem, flat_env: FlatEnv, evaluator: Evaluator, random: np.random.Generator) -> None:
        self._problem, self._flat_env, self._evaluator, self._random = problem, flat_env, evaluator, random
        config, cars, shapes = problem.config, flat_env.size, flat_env.shapes
        self.explorer = Explorer(config.noise, cars, shapes.actions, config.step_seconds, random)
        careless = config.loop.careless_cars if config.racecraft else 0
        self._careless = CarelessCars(cars, config.sim.cars_per_race, careless, random)
        self._learning = ~self._careless.mask if careless else slice(None)
        self._adder = problem.adder(flat_env, cars - int(self._careless.mask.sum()), random)
        self._actor, self._teacher = Actor(cars), problem.teacher(flat_env, random)
        self._observations = np.zeros((cars, shapes.inputs), np.float32)
        self._starts = np.ones(cars, bool)  # the cars whose next step begins an episode
        self._seeded = False
        self._returns, self._lengths = np.zeros(cars), np.zeros(cars, int)
        self._first_observations = np.zeros_like(self._observations)
        self._first_actions = np.zeros((cars, shapes.actions), np.float32)

    def _start_episodes(self) -> None:
        options = self._evaluator.reset_options(self._starts)
        seed = None if self._seeded else int(self._random.integers(1 << 31))
        self._observations = self._flat_env.reset(self._starts, seed, **options)
        self._returns[self._starts] = self._lengths[self._starts] = 0
        self._careless.start(self._starts)
        self._seeded = True

    def _choose(self, request: Explore, labels: Array | None) -> tuple[Array, Array]:
        """The actions to take, and the noise in them."""
        policies, observations = request.policies, self._careless.blinded(self._observations)
        intended = np.zeros_like(self._first_actions)
        for index, policy in enumerate(policies):
            cars = slice(index, None, len(policies))  # every n-th, since neighbouring cars are on one track
            intended[cars] = self._actor.act(policy, cars, observations, self._starts, self._random)
        if self._teacher and labels is not None:
            intended[self._teacher.driving] = labels[self._teacher.driving]
        actions = self.explorer.explore(intended, request.progress)
        if request.random:
            actions = self._random.uniform(-1, 1, actions.shape).astype(np.float32)
        noise = actions - intended
        self._careless.slow_down(actions)
        return actions, noise

    def _episode_end(self, car: int, actions: Array, info: dict[str, Any]) -> EpisodeEnd:
        figures = {"return": float(self._returns[car]), "length": int(self._lengths[car])}
        return EpisodeEnd(
            figures | self._problem.episode_figures(self._flat_env, info, car),
            np.stack([self._first_observations[car], self._observations[car]]),
            np.stack([self._first_actions[car], actions[car]]),
        )

    def _step(self, request: Explore, rollout: Rollout) -> Step:
        starts = self._starts
        if starts.any():
            self._start_episodes()
        labels = self._teacher.label(starts, request.progress) if self._teacher else None
        actions, noise = self._choose(request, labels)
        usable = np.ones(len(actions), bool)
        usable[self._evaluator.take_over(self._observations, starts, actions)] = False
        self._first_observations[starts], self._first_actions[starts] = self._observations[starts], actions[starts]

        next_observations, rewards, terminated, truncated, info = self._flat_env.step(actions)
        ended = terminated | truncated
        self._returns += rewards
        self._lengths += 1
        step = (
            self._observations,
            actions if labels is None else labels,
            rewards,
            next_observations,
            terminated,
            ended,
        )
        transitions = self._adder.add(*(column[self._learning] for column in step))
        if ended.any():
            rollout.episodes += [self._episode_end(car, actions, info) for car in np.flatnonzero(ended).tolist()]
            self.explorer.reset(ended)
        rollout.trials += self._evaluator.follow(ended, info)
        self._observations, self._starts = next_observations, ended
        return Step(transitions, rewards, starts, ended, usable, noise)

    def roll_out(self, request: Explore) -> Rollout:
        state = self._actor.state
        rollout = Rollout(request.version, first_state=None if state is None else state.copy())
        self._evaluator.offer(request)
        steps = [self._step(request, rollout)]
        while not self._problem.rollout_is_over(len(steps), request.steps, steps[-1].ended):
            steps.append(self._step(request, rollout))
        rollout.transitions = joined([step.transitions for step in steps])
        rollout.rewards = np.array([step.rewards for step in steps])
        rollout.starts = np.array([step.starts for step in steps])
        rollout.ended = np.array([step.ended for step in steps])
        rollout.usable = np.array([step.usable for step in steps])
        rollout.noise = np.sqrt(np.square([step.noise for step in steps]).mean((0, 1)))
        rollout.steps = rollout.rewards.size
        rollout.trials += self._evaluator.conclude(request, rollout.steps, self._observations)
        return rollout
