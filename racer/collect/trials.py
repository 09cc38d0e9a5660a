"""Noise-free tests of frozen weights, by which the best driver is chosen."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from racer.collect.messages import Request, Trial
from racer.config.schema import Config
from racer.policies.flat_env import FlatEnv, play
from racer.policies.network import NetworkPolicy
from sim_bridge.arrays import Array
from sim_bridge.envs.vector import TorcsVectorEnv

TYPICAL_SPEED = 45.0  # m/s
TRIAL_EPISODES = 10
TRIAL_SEED = 1_000_000
TRIAL_CARS_SHARE = 0.25
NO_LAP = 1e9  # seconds; JSON has no infinity


def episode_trial(world: FlatEnv, request: Request) -> Trial:
    """Outside races: the mean return of the same few episodes."""
    returns, successes = play(world, request.tried, TRIAL_SEED)
    figures = {"eval/mean_reward": float(returns.mean())}
    if successes is not None:
        figures["eval/success_rate"] = float(successes.mean())
    return Trial(request.tried, request.version, (figures.get("eval/success_rate", 0), float(returns.mean())), figures)


class Heat(NamedTuple):
    """One of a trial's races."""

    track: int
    variation: float  # 0 is the race that `evaluate` drives; see Garage.vary


class HeatResult(NamedTuple):
    track: int
    share: float  # of the distance, driven without a void lap
    best_lap: float  # infinite without one


@dataclass(eq=False)
class Candidate:
    policy: NetworkPolicy
    version: int
    unstarted: list[Heat]
    results: list[HeatResult] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.heats = len(self.unstarted)

    def verdict(self) -> Trial:
        """Getting round comes first, then the mean of the heats' laps. The figure is each track's best lap."""
        tracks, shares, laps = np.array(self.results).T
        timed = [laps[(tracks == track) & np.isfinite(laps)] for track in np.unique(tracks)]
        share, mean_lap = float(shares.mean()), NO_LAP
        figures = {"eval/finished_share": share}
        if all(len(own) for own in timed):
            mean_lap = float(np.mean([own.mean() for own in timed]))
            figures["eval/lap_time"] = float(np.mean([own.min() for own in timed]))
        return Trial(self.policy, self.version, (share, -mean_lap), figures)


class RaceTrials:
    """Some cars of the training batch drive the trials, so these cost no extra stepping. They see the same
    numbers as in a race over UDP, and drive the same laps."""

    def __init__(self, env: TorcsVectorEnv, config: Config) -> None:
        self._env, self._laps = env, config.loop.trial_laps
        self._track_of_car = env.garage.track_of_car
        self._room = np.maximum(1, TRIAL_CARS_SHARE * np.bincount(self._track_of_car)).astype(int)
        variants = 0 if env.garage.over_udp else config.trial_variants
        variations = [0.0, *((index + 0.5) / variants for index in range(variants))]
        self._heats = [Heat(track, variation) for track in range(len(self._room)) for variation in variations]
        lap_steps = env.garage.lengths.mean() / TYPICAL_SPEED / env.interface.control_period
        usual_gap = int((self._laps + variants) * lap_steps * env.num_envs / self._room.min())
        self._every = config.loop.trial_every or usual_gap
        self._since = self._every // 2
        self._waiting: Candidate | None = None
        self.running: dict[int, Candidate] = {}  # by car
        self._best_laps = np.zeros(env.num_envs)
        self._race_laps = np.zeros(env.num_envs)

    def offer(self, request: Request, now: bool = False) -> None:
        self._since += request.steps * self._env.num_envs
        untouched = not self._waiting or len(self._waiting.unstarted) == self._waiting.heats
        if now or (untouched and self._since >= self._every):
            self._waiting = Candidate(request.tried, request.version, list(self._heats))

    @property
    def waiting(self) -> bool:
        return self._waiting is not None

    def _no_races(self) -> dict[str, Array]:
        return {"race_laps": np.zeros(self._env.num_envs), "variation": np.zeros(self._env.num_envs)}

    def _seat(self, car: int, candidate: Candidate, heat: Heat, options: dict[str, Array]) -> None:
        candidate.unstarted.remove(heat)
        self.running[car], self._best_laps[car] = candidate, np.inf
        # A varied race is one lap: from rest if that is all that counts, and otherwise a flying one.
        self._race_laps[car] = options["race_laps"][car] = 1 if heat.variation else self._laps
        options["variation"][car] = heat.variation

    def _options(self, options: dict[str, Array]) -> dict[str, Array]:
        return options | {"flying": (options["variation"] > 0) & (self._laps > 1)}

    def assign(self, starting: Array, crowded: bool = False) -> dict[str, Array]:
        """Gives waiting heats to cars that are about to start, and returns the options of their reset."""
        options = self._no_races()
        for car in np.flatnonzero(starting).tolist():
            candidate, track = self._waiting, self._track_of_car[car]
            if not candidate:
                break
            heat = next((heat for heat in candidate.unstarted if heat.track == track), None)
            busy = sum(self._track_of_car[other] == track for other in self.running)
            if heat and (crowded or busy < self._room[track]):
                if len(candidate.unstarted) == candidate.heats:
                    self._since = 0
                self._seat(car, candidate, heat, options)
                self._waiting = candidate if candidate.unstarted else None
        return self._options(options)

    def enter(self, request: Request, variation: float) -> dict[str, Array]:
        """Seats all rivals at once, and returns the options of their reset. The first gets a whole trial,
        and each other one race per track, all with this variation if trials have any."""
        options, tracks = self._no_races(), range(len(self._room))
        variation *= len(self._heats) > len(tracks)
        free = [np.flatnonzero(self._track_of_car == track).tolist() for track in tracks]
        for index, policy in enumerate(request.rivals):
            heats = [Heat(track, variation) for track in tracks] if index else self._heats
            candidate = Candidate(policy, request.version, list(heats))
            for heat in heats:
                self._seat(free[heat.track].pop(0), candidate, heat, options)
        return self._options(options)

    def drive(self, observations: Array, actions: Array) -> None:
        cars_of: dict[Candidate, list[int]] = {}
        for car, candidate in self.running.items():
            cars_of.setdefault(candidate, []).append(car)
        for candidate, cars in cars_of.items():
            actions[cars] = candidate.policy.actions(observations[cars])

    def follow(self, ended: Array, info: dict[str, Array]) -> list[Trial]:
        trials = []
        for car in np.flatnonzero(ended | (info["lap_time"] > 0)).tolist():
            if car not in self.running:
                continue
            if info["lap_time"][car] and self._env.telemetry.last_lap_valid[car] != 0:
                self._best_laps[car] = min(self._best_laps[car], info["lap_time"][car])
            if not ended[car]:
                continue
            candidate = self.running.pop(car)
            if info["ending"][car] in ("fault", "relaunch"):
                continue  # no fault of the candidate, so no verdict
            finished = info["ending"][car] == "finished" and np.isfinite(self._best_laps[car])
            distance = self._race_laps[car] * self._env.garage.lengths[car]
            share = 1.0 if finished else min(0.999, info["distance"][car] / distance)
            candidate.results.append(HeatResult(self._track_of_car[car], share, self._best_laps[car]))
            if len(candidate.results) == candidate.heats:
                trials.append(candidate.verdict())
        return trials
