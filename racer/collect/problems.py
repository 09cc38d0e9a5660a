"""What is being learned: racing, or the task of a Gymnasium environment. Only `problem_of` asks which."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from racer.collect.evaluator import EpisodeEvaluator, Evaluator
from racer.collect.messages import NO_PROVISIONS, EnvInfo, Provisions
from racer.collect.practice_evaluator import PracticeEvaluator, practice_config
from racer.collect.race_evaluator import (
    LONGEST_WAIT,
    LongRaceEvaluator,
    RaceEvaluator,
    lap_steps,
    steps_between_trials,
    torcs_of,
)
from racer.collect.teacher import Teacher
from racer.config.learners import DaggerSettings, OffPolicySettings
from racer.config.phases import solo_interface
from racer.config.schema import Config
from racer.consent import trusting
from racer.drivers.driver import RACING_ENV, Driver, load
from racer.policies.flat_env import FlatEnv, make_vector
from racer.policies.protocol import Policy
from racer.policies.shapes import flatten
from racer.replay.hindsight import HindsightAdder
from racer.replay.mirror import MirrorAdder
from racer.replay.n_step import NStepAdder
from racer.replay.setback import SetbackAdder
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError
from sim_bridge.scr.quiet import undisturbed
from sim_bridge.task.driving.cockpit import Cockpit

Adder = NStepAdder | HindsightAdder | MirrorAdder


class Problem:
    """Any Gymnasium environment."""

    collects_in_process = True  # the user's environment may exist only in the learner's

    def __init__(self, config: Config, provisions: Provisions) -> None:
        self.config, self.provisions = config, provisions

    def env_arguments(self) -> dict[str, Any]:
        return {"frame_skip": self.config.net.frame_skip}

    def make_env(self, copies: int) -> FlatEnv:
        maps: dict[str, Any] = {"maps": self.provisions.maps} if self.config.in_torcs else {}
        with trusting(self.provisions.trust):
            env = make_vector(self.config.env or RACING_ENV, copies, **self.env_arguments(), **maps)
        return FlatEnv(env, self.config.net.frame_stack)

    def env_info(self, flat_env: FlatEnv) -> EnvInfo:
        return EnvInfo(flat_env.shapes)

    def evaluator(self, flat_env: FlatEnv) -> Evaluator:
        return EpisodeEvaluator(self.make_env, self.config.loop.trial_every)

    def adder(self, flat_env: FlatEnv, cars: int, random: np.random.Generator) -> Adder:
        learner, replay = self.config.learner, self.config.replay
        if replay.hindsight == "none":
            return NStepAdder(flat_env.shapes, cars, self.config.n_step, learner.gamma)
        reward, terminated = flat_env.function("compute_reward"), flat_env.function("compute_terminated")
        if not (flat_env.shapes.goal and reward):
            raise RacerError(
                f"Hindsight needs achieved_goal, desired_goal and compute_reward, and {self.config.env} lacks them."
            )
        return HindsightAdder(flat_env.shapes, cars, learner.gamma, replay, reward, terminated, random)

    def teacher(self, flat_env: FlatEnv, random: np.random.Generator) -> Teacher | None:
        learner = self.config.learner
        if not (isinstance(learner, DaggerSettings) and learner.teacher):
            return None
        driver = load(learner.teacher, trust=self.provisions.trust)
        return Teacher(driver, torcs_of(flat_env), learner.teacher_share, random)

    def episode_figures(self, flat_env: FlatEnv, info: dict[str, Any], car: int) -> dict[str, Any]:
        """For the history, beside an episode's return and length."""
        return {}

    def rollout_is_over(self, steps: int, requested: int, ended: Array) -> bool:
        return steps >= requested

    def driving(self) -> AbstractContextManager[object]:
        """Surrounds every roll-out."""
        return nullcontext()

    def driver(self, policy: Policy, env_info: EnvInfo) -> Driver:
        return Driver(policy, env=self.config.env, env_arguments=self.env_arguments())


class TorcsProblem(Problem):
    """A task in TORCS other than racing, such as stopping at a spot."""

    collects_in_process = False

    def env_arguments(self) -> dict[str, Any]:
        config = self.config
        settings = asdict(config.sim) | asdict(config.interface) | asdict(config.episode)
        return settings | {"control_period": config.step_seconds}

    def env_info(self, flat_env: FlatEnv) -> EnvInfo:
        env, shapes = torcs_of(flat_env), flat_env.shapes
        if env.steering_column is not None and shapes.low:  # it counts from the end, where the newest frame is
            shapes = replace(shapes, previous_steering=shapes.inputs + env.steering_column)
        if self.config.racecraft:
            solo = Cockpit(solo_interface(env.interface), env.car_spec, env.cockpit.atlas, env.num_envs)
            shapes = replace(shapes, solo_frame=flatten(solo.sample_observation()).shape[1])
        return EnvInfo(shapes, env.car_spec, tuple(dict.fromkeys(env.maps)))

    def driver(self, policy: Policy, env_info: EnvInfo) -> Driver:
        config = self.config
        interface = replace(config.interface, control_period=config.step_seconds)
        driver = Driver.trained(policy, config.sim, interface, config.episode, env_info.car, env_info.maps)
        return replace(driver, env=config.env, env_arguments=self.env_arguments() if config.env else {})


class Racing(TorcsProblem):
    def evaluator(self, flat_env: FlatEnv) -> Evaluator:
        env, loop = torcs_of(flat_env), self.config.loop
        if loop.trial_tracks or self.config.episode.race_seconds or self.config.racecraft:
            practice = Racing(practice_config(self.config), self.provisions)
            return PracticeEvaluator(lambda: practice.make_env(practice.config.loop.cars), loop)
        if self.config.sim.cars_per_race > 1:  # such cars start and end together, so none can be borrowed
            alone = replace(self.config, sim=replace(self.config.sim, cars_per_race=1, transport="batch"))
            return LongRaceEvaluator(Racing(alone, self.provisions).make_env, alone)
        wait = loop.trial_laps * lap_steps(env) * env.num_envs
        if wait > LONGEST_WAIT and env.can_place_cars and loop.kind != "polish":  # polish does nothing but race
            return LongRaceEvaluator(self.make_env, self.config)
        if self.config.start_from and self.config.episode.ghosts and loop.kind != "polish":
            # Borrowed cars would meet other ghosts than the starting driver did, and a worse driver could win by luck.
            every = steps_between_trials(env, loop.trial_laps + loop.trial_variants)
            return LongRaceEvaluator(self.make_env, self.config, every)
        return RaceEvaluator(flat_env, self.config)

    def adder(self, flat_env: FlatEnv, cars: int, random: np.random.Generator) -> Adder:
        config, learner = self.config, self.config.learner
        layout = (flat_env.shapes, cars, config.n_step, learner.gamma)
        setback = learner.crash_setback if isinstance(learner, OffPolicySettings) else 0
        if setback and config.loop.kind != "dyna":  # its model must see what really follows a step
            adder: NStepAdder = SetbackAdder(*layout, max(1, round(setback / config.step_seconds)))
        else:
            adder = NStepAdder(*layout)
        if config.replay.mirror:
            return MirrorAdder(adder, config.interface.observation * config.net.frame_stack)
        return adder

    def episode_figures(self, flat_env: FlatEnv, info: dict[str, Any], car: int) -> dict[str, Any]:
        figures = {name: info[name][car] for name in ("distance", "damage", "from_start", "ending")}
        return figures | {"track": int(torcs_of(flat_env).track_of_car[car])}


class RemoteRacing(Racing):
    """Another's server does not wait for us. So a roll-out is a whole episode, with no learning beside it."""

    collects_in_process = True

    def rollout_is_over(self, steps: int, requested: int, ended: Array) -> bool:
        return bool(ended.any())

    def driving(self) -> AbstractContextManager[object]:
        return undisturbed()


def problem_of(config: Config, provisions: Provisions = NO_PROVISIONS) -> Problem:
    if config.racing:
        return (RemoteRacing if config.sim.connect else Racing)(config, provisions)
    return (TorcsProblem if config.in_torcs else Problem)(config, provisions)
