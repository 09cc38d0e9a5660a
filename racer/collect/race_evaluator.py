"""Trials as races. Some cars of the training batch drive them, so they cost no extra stepping. These cars see the
same numbers as in a race over UDP, and drive the same laps."""

from collections.abc import Callable
from typing import Any

import numpy as np

from racer.collect.acting import Actor
from racer.collect.candidates import Candidate, Heat, HeatResult
from racer.collect.evaluator import Evaluator, PausingEvaluator
from racer.collect.messages import Explore, RacePopulation, Rollout, Trial
from racer.config.schema import Config
from racer.policies.flat_env import FlatEnv
from racer.policies.protocol import Policy
from sim_bridge.arrays import Array
from sim_bridge.envs.vector import TorcsVectorEnv

TYPICAL_SPEED = 45.0  # m/s
BORROWED_SHARE = 0.25  # of the cars on a track, at most
LONGEST_WAIT = 250_000  # steps of training, for a trial's result
NO_SCORE = (-1.0, 0.0)  # of a population's member whose TORCS failed


def lap_steps(env: TorcsVectorEnv) -> float:
    return float(env.track_lengths.mean() / TYPICAL_SPEED / env.interface.control_period)


def torcs_of(flat_env: FlatEnv) -> TorcsVectorEnv:
    assert isinstance(flat_env.env, TorcsVectorEnv)
    return flat_env.env


def _room_per_track(env: TorcsVectorEnv) -> Array:
    """How many cars trials may borrow."""
    return np.maximum(1, BORROWED_SHARE * np.bincount(env.track_of_car)).astype(int)


def steps_between_trials(env: TorcsVectorEnv, laps: int) -> int:
    """As many as training takes while borrowed cars drive these laps."""
    return int(laps * lap_steps(env) * env.num_envs / _room_per_track(env).min())


class LongRaceEvaluator(PausingEvaluator):
    """For laps so long that a race among the training cars would end too late, where no car can be borrowed, or where
    every trial must have the same luck."""

    def __init__(self, make_env: Callable[[int], FlatEnv], config: Config, every: int = LONGEST_WAIT) -> None:
        heats = config.sim.track_count * (1 + config.trial_variants)
        super().__init__(lambda: make_env(heats), config.loop.trial_every or every)
        self._config = config

    def trials(self, env: FlatEnv, policy: Policy, version: int) -> list[Trial]:
        return RaceEvaluator(env, self._config).final_trials(policy, version)


class RaceEvaluator(Evaluator):
    def __init__(self, flat_env: FlatEnv, config: Config) -> None:
        env = torcs_of(flat_env)
        self._flat_env, self._env, self._laps = flat_env, env, config.loop.trial_laps
        self._repeats_its_luck = bool(config.start_from)  # the luck that the starting driver had
        cars = env.num_envs
        self._room = _room_per_track(env)
        self._variants = config.trial_variants if env.can_place_cars else 0
        variations = [0.0, *((index + 0.5) / self._variants for index in range(self._variants))]
        self._heats = [Heat(track, variation) for track in range(len(self._room)) for variation in variations]
        self._every = config.loop.trial_every or steps_between_trials(env, self._laps + self._variants)
        self._steps_since = self._every // 2
        self._waiting: Candidate | None = None  # for cars
        self._racing: dict[int, Candidate] = {}  # by car
        self._actor = Actor(cars)
        self._best_laps = np.zeros(cars)
        self._race_laps = np.zeros(cars)
        self._observations = np.zeros((cars, flat_env.shapes.inputs), np.float32)  # the latest

    def _enter(self, policy: Policy, version: int) -> None:
        self._waiting = Candidate(policy, version, list(self._heats))

    def offer(self, request: Explore) -> None:
        if request.random:
            return
        self._steps_since += request.steps * self._env.num_envs
        if self._steps_since >= self._every and not (self._waiting and self._waiting.started):
            self._enter(request.candidate, request.version)

    def _seat(self, seats: dict[int, tuple[Candidate, Heat]]) -> dict[str, Array]:
        """Gives these cars their heats, and returns the options of their reset."""
        race_laps, variation = np.zeros((2, self._env.num_envs))
        for car, (candidate, heat) in seats.items():
            self._racing[car], self._best_laps[car] = candidate, np.inf
            # A varied race is one lap: from rest if that is all that counts, and otherwise a flying one.
            self._race_laps[car] = race_laps[car] = 1 if heat.variation else self._laps
            variation[car] = heat.variation
        return {"race_laps": race_laps, "variation": variation, "flying": (variation > 0) & (self._laps > 1)}

    def _borrow(self, starting: Array, room: Array) -> dict[str, Array]:
        track_of_car, candidate = self._env.track_of_car, self._waiting
        seats: dict[int, tuple[Candidate, Heat]] = {}
        if not candidate:
            return self._seat(seats)
        for car in np.flatnonzero(starting).tolist():
            track = track_of_car[car]
            heat = next((heat for heat in candidate.unstarted if heat.track == track), None)
            borrowed = sum(track_of_car[other] == track for other in (*self._racing, *seats))
            if heat and borrowed < room[track]:
                if not candidate.started:
                    self._steps_since = 0
                candidate.unstarted.remove(heat)
                seats[car] = (candidate, heat)
        if not candidate.unstarted:
            self._waiting = None
        return self._seat(seats)

    def reset_options(self, starting: Array) -> dict[str, Array]:
        return self._borrow(starting, self._room)

    def take_over(self, observations: Array, starts: Array, actions: Array) -> list[int]:
        cars_of: dict[Candidate, list[int]] = {}
        for car, candidate in self._racing.items():
            cars_of.setdefault(candidate, []).append(car)
        for candidate, cars in cars_of.items():
            actions[cars] = self._actor.act(candidate.policy, cars, observations, starts)
        return list(self._racing)

    def _result(self, car: int, info: dict[str, Any]) -> HeatResult:
        finished = info["ending"][car] == "finished" and np.isfinite(self._best_laps[car])
        distance = self._race_laps[car] * self._env.track_lengths[car]
        share = 1.0 if finished else min(0.999, info["distance"][car] / distance)
        return HeatResult(self._env.track_of_car[car], share, self._best_laps[car])

    def follow(self, ended: Array, info: dict[str, Any]) -> list[Trial]:
        trials = []
        for car in np.flatnonzero(ended | (info["lap_time"] > 0)).tolist():
            if car not in self._racing:
                continue
            if info["lap_time"][car] and self._env.telemetry.last_lap_valid[car] != 0:
                self._best_laps[car] = min(self._best_laps[car], info["lap_time"][car])
            if not ended[car]:
                continue
            candidate = self._racing.pop(car)
            if info["ending"][car] in ("fault", "relaunch"):
                continue  # no fault of the candidate, so no score
            candidate.results.append(self._result(car, info))
            if candidate.complete:
                trials.append(candidate.trial())
        return trials

    def _step_alone(self, starts: Array) -> list[Trial]:
        """One step with the other cars parked."""
        actions = np.zeros((self._env.num_envs, self._flat_env.shapes.actions), np.float32)
        self._env.parked[:] = True
        self._env.parked[self.take_over(self._observations, starts, actions)] = False
        self._observations, _, terminated, truncated, info = self._flat_env.step(actions)
        self._env.parked[:] = False
        return self.follow(terminated | truncated, info)

    def conclude(self, request: Explore, steps: int, observations: Array) -> list[Trial]:
        self._observations = observations
        return []

    def final_trials(self, policy: Policy, version: int) -> list[Trial]:
        self._enter(policy, version)
        trials, every_car = [], np.bincount(self._env.track_of_car)
        seed = 0 if self._repeats_its_luck else version
        while self._waiting or self._racing:
            starts = np.zeros(self._env.num_envs, bool)
            if self._waiting:
                starts = ~np.isin(np.arange(len(starts)), list(self._racing))
                self._observations = self._flat_env.reset(starts, seed, **self._borrow(starts, every_car))
            trials += self._step_alone(starts)
        return trials

    def _seat_members(self, members: tuple[Policy, ...], version: int, variation: float) -> dict[str, Array]:
        """The first gets a whole trial, and each other one race per track, all with the same variation."""
        tracks = range(len(self._room))
        free = [np.flatnonzero(self._env.track_of_car == track).tolist() for track in tracks]
        short_trial = [Heat(track, variation if self._variants else 0) for track in tracks]
        seats: dict[int, tuple[Candidate, Heat]] = {}
        for index, policy in enumerate(members):
            heats = short_trial if index else self._heats
            candidate = Candidate(policy, version, list(heats))
            seats |= {free[heat.track].pop(0): (candidate, heat) for heat in heats}
        return self._seat(seats)

    def race_population(self, request: RacePopulation, random: np.random.Generator) -> Rollout:
        members, rollout = request.members, Rollout(request.version)
        seed, starts = int(random.integers(1 << 31)), np.ones(self._env.num_envs, bool)
        options = self._seat_members(members, request.version, variation=1 - random.random())
        self._observations = self._flat_env.reset(starts, seed, **options)
        seen: list[Array] = []
        trials: dict[Policy, Trial] = {}
        while self._racing:
            first_member = [car for car, candidate in self._racing.items() if candidate.policy is members[0]]
            seen.append(self._observations[first_member])
            rollout.steps += len(self._racing)
            trials |= {trial.policy: trial for trial in self._step_alone(starts)}
            starts = np.zeros_like(starts)
        rollout.scores = [trials[member].score if member in trials else NO_SCORE for member in members]
        wholly_tried = members[:1] if self._variants else members
        whole_trials = [trials[member] for member in wholly_tried if member in trials]
        rollout.trials = sorted(whole_trials, key=lambda trial: trial.score)[-1:]
        rollout.seen = np.concatenate(seen)
        return rollout
