"""Noise-free tests of frozen weights, by which the best driver is chosen."""

from dataclasses import dataclass, field

import numpy as np

from racer.collect.messages import Order, Trial
from racer.driving.policy import Policy
from racer.driving.world import World, play
from sim_bridge.telemetry import Array
from sim_bridge.vector import TorcsVectorEnv

TYPICAL_SPEED = 45.0  # m/s
TRIAL_EPISODES = 10
TRIAL_SEED = 1_000_000


def episode_trial(world: World, order: Order) -> Trial:
    """Outside races: the mean return of the same few episodes."""
    returns, successes = play(world, order.policy, TRIAL_SEED)
    figures = {"eval/mean_reward": float(returns.mean())}
    if successes is not None:
        figures["eval/success_rate"] = float(successes.mean())
    return Trial(order.policy, order.version, (figures.get("eval/success_rate", 0), float(returns.mean())), figures)


@dataclass
class _Candidate:
    policy: Policy
    version: int
    unstarted: set[int]  # tracks
    results: list[tuple[float, float]] = field(default_factory=list)  # share of the distance, best lap


class RaceTrials:
    """Some cars of the training batch race from the grid, so trials cost no extra stepping.
    They see the same numbers as in a race over UDP, and drive the same laps."""

    def __init__(self, env: TorcsVectorEnv, laps: int, every: int) -> None:
        self._env, self._laps = env, laps
        self._track_of_car = env.garage.track_of_car
        self._room = np.maximum(1, np.bincount(self._track_of_car) // 4)  # cars per track
        duration = laps * env.garage.lengths.mean() / TYPICAL_SPEED / env.interface.control_period
        self._every = every or int(duration * env.num_envs / self._room.min())
        self._since = self._every // 2
        self._waiting: _Candidate | None = None
        self.running: dict[int, _Candidate] = {}  # by car
        self._best_laps = np.zeros(env.num_envs)

    def offer(self, order: Order, now: bool = False) -> None:
        self._since += order.steps * self._env.num_envs
        untouched = not self._waiting or len(self._waiting.unstarted) == len(self._room)
        if now or (untouched and self._since >= self._every):
            self._waiting = _Candidate(order.policy, order.version, set(range(len(self._room))))

    @property
    def waiting(self) -> bool:
        return self._waiting is not None

    def assign(self, starting: Array, crowded: bool = False) -> Array:
        """The race laps of cars that are about to start: none, unless they take a trial."""
        laps = np.zeros(len(starting))
        for car in np.flatnonzero(starting).tolist():
            candidate, track = self._waiting, self._track_of_car[car]
            if not candidate or track not in candidate.unstarted:
                continue
            if crowded or sum(self._track_of_car[other] == track for other in self.running) < self._room[track]:
                candidate.unstarted.remove(track)
                self.running[car], laps[car], self._best_laps[car], self._since = candidate, self._laps, np.inf, 0
                self._waiting = candidate if candidate.unstarted else None
        return laps

    def enter(self, order: Order) -> Array:
        """Gives each rival a car on every track, and returns the race laps of all cars."""
        first_cars = np.searchsorted(self._track_of_car, np.arange(len(self._room)))
        for index, policy in enumerate(order.rivals):
            self.running |= dict.fromkeys((first_cars + index).tolist(), _Candidate(policy, order.version, set()))
        self._best_laps[:] = np.inf
        return self._laps * np.isin(np.arange(self._env.num_envs), list(self.running))

    def drive(self, observations: Array, actions: Array) -> None:
        for car, candidate in self.running.items():
            actions[car] = candidate.policy.act(observations[car : car + 1])[0]

    def follow(self, ended: Array, info: dict[str, Array]) -> list[Trial]:
        trials = []
        for car, candidate in list(self.running.items()):
            if info["lap_time"][car] and self._env.telemetry.last_lap_valid[car] != 0:
                self._best_laps[car] = min(self._best_laps[car], info["lap_time"][car])
            if not ended[car]:
                continue
            del self.running[car]
            if info["ending"][car] in ("fault", "relaunch"):
                continue  # no fault of the candidate, so no verdict
            finished = info["ending"][car] == "finished" and np.isfinite(self._best_laps[car])
            share = (
                1.0 if finished else min(0.999, info["distance"][car] / (self._laps * self._env.garage.lengths[car]))
            )
            candidate.results.append((float(share), float(self._best_laps[car])))
            if len(candidate.results) == len(self._room):
                share, lap = np.mean(candidate.results, 0).tolist()
                figures = {"eval/finished_share": share} | ({"eval/lap_time": lap} if np.isfinite(lap) else {})
                trials.append(Trial(candidate.policy, candidate.version, (share, -min(lap, 1e9)), figures))
        return trials
