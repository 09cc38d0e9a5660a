"""Trials as practice: many cars drive ordinary episodes without noise, for a fixed time. Over many tracks, or among
other cars, a few races would tell more about luck than about the driver."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from racer.collect.evaluator import TRIAL_SEED, PausingEvaluator
from racer.collect.messages import Trial
from racer.collect.race_evaluator import torcs_of
from racer.config.schema import Config, Looping
from racer.policies.flat_env import FlatEnv
from racer.policies.protocol import Policy

SECONDS_PER_LAP = 30.0  # of practice, for each of loop.trial_laps
MOST_CARS = 48  # with the opponents
USUAL_STEPS_BETWEEN = 500_000
SETTLING_TIME = 3.0  # seconds after a random start, in which an accident may be no fault of the driver
ACCIDENT_COST = 400.0  # metres; about what the way back after a spin loses


def practice_config(config: Config) -> Config:
    """The settings of the environment in which the trials are driven."""
    sim = config.sim
    if config.loop.trial_tracks:
        sim = replace(sim, track=config.loop.trial_tracks, torcs=sim.torcs[:1])
    races = max(sim.track_count, min(config.loop.cars, MOST_CARS) // (sim.cars_per_race + len(sim.opponents)))
    episode = replace(config.episode, retries=0.0, sketch_share=0.0)
    if sim.cars_per_race == 1 and not sim.opponents:
        episode = replace(episode, time_limit=SECONDS_PER_LAP * config.loop.trial_laps)
    return replace(config, sim=sim, episode=episode, loop=replace(config.loop, cars=races * sim.cars_per_race))


class PracticeEvaluator(PausingEvaluator):
    def __init__(self, make_env: Callable[[], FlatEnv], loop: Looping) -> None:
        super().__init__(make_env, loop.trial_every or USUAL_STEPS_BETWEEN)
        self._seconds = SECONDS_PER_LAP * loop.trial_laps

    def trials(self, env: FlatEnv, policy: Policy, version: int) -> list[Trial]:
        totals = practise(env, policy, self._seconds, TRIAL_SEED)
        seconds, kilometres = max(totals["seconds"], 1.0), max(totals["metres"], 1.0) / 1000
        score = (totals["reward"] - ACCIDENT_COST * totals["accidents"]) / seconds
        figures = {
            "eval/score": score,
            "eval/speed": 3.6 * totals["metres"] / seconds,
            "eval/accidents_per_km": totals["accidents"] / kilometres,
            "eval/damage_per_km": totals["damage"] / kilometres,
        }
        return [Trial(policy, version, (score,), figures)]


def practise(env: FlatEnv, policy: Policy, seconds: float, seed: int) -> dict[str, float]:
    """The sums of reward, seconds, metres, damage and accidents, over all cars."""
    starts, state, totals = np.ones(env.size, bool), None, defaultdict[str, float](float)
    observations, before = env.reset(starts, seed), np.zeros((3, env.size))
    for _ in range(round(seconds / torcs_of(env).interface.control_period)):
        actions, state = policy.act(observations, state, starts)
        observations, rewards, terminated, truncated, info = env.step(actions)
        now, counts = np.array([info["seconds"], info["distance"], info["damage"]]), info["seconds"] > SETTLING_TIME
        gains = dict(zip(("seconds", "metres", "damage"), now - before, strict=True))
        for name, values in (gains | {"reward": rewards, "accidents": terminated}).items():
            totals[name] += float(values[counts].sum())
        starts = terminated | truncated
        before = now * ~starts
        if starts.any():
            observations = env.reset(starts)
    return totals
