"""Scores the steps of many cars, and ends their episodes."""

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.driving.cockpit import Cockpit
from sim_bridge.task.scoring.endings import ACCIDENTS, ENDINGS, ENGINE_ENDINGS
from sim_bridge.task.scoring.episode import Episode
from sim_bridge.task.scoring.rewards import PACE_REWARDS, REWARD_TERMS, REWARDS, margin_if_mapped
from sim_bridge.task.terms.declared import Term, needs_of
from sim_bridge.task.terms.own import OwnEnding, OwnTerm, make_term
from sim_bridge.task.terms.step import Encounters, Step

RUNNING = 0  # the ending of an episode that has none yet
# A crash sooner than this after the start may have been unavoidable, and is not worth repeating.
SHORTEST_RETRIED = 1.6  # seconds


class Drive(NamedTuple):
    """What happened in one control period. Step explains the fields that it shares."""

    driving: Array  # the other cars get no ending and no reward
    before: Telemetry
    after: Telemetry
    action: Array
    steering_change: Array
    seconds: Array
    others: Encounters


class _OwnReward(OwnTerm):
    kind = "reward"

    def __init__(self, name: str, function: Callable[..., Any], cars: int) -> None:
        super().__init__(name, function, cars)
        if _required_arguments(function) == len(("before", "action", "after")):
            raise RacerError(
                f"The reward {name} is a function of one car's (before, action, after), a form that has been removed. "
                "Make it a function of one Step, which gives a number per car from step.before, step.action and "
                "step.after."
            )


def _required_arguments(function: Callable[..., Any]) -> int:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # compiled functions may not tell
        return 0
    return sum(each.default is each.empty and each.kind < each.VAR_POSITIONAL for each in parameters)


def _added_terms(episode: Episode, cars: int, has_own_reward: bool) -> list[tuple[Term, float]]:
    paced = episode.reward in PACE_REWARDS and not has_own_reward
    built_in = REWARD_TERMS | {"margin": margin_if_mapped} if paced else REWARD_TERMS
    weights = episode.weights if paced else episode.reward_terms
    return [(make_term(name, built_in, OwnTerm, cars), weight) for name, weight in weights.items()]


def _short_name(name: str) -> str:
    """The function's own name, without its module, its surroundings or the number that tells it from its namesakes."""
    return re.sub(r".*[:.]|<\d+>$", "", name)


class Scorer:
    """Making one imports the user's own terms. Another task passes its `reward`, in place of the episode's, and its
    further `endings`."""

    _step: Step  # the drive that was judged last, as the terms see it

    def __init__(
        self,
        episode: Episode,
        control_period: float,
        cars: int,
        reward: Term | None = None,
        endings: Sequence[Term] = (),
    ) -> None:
        self._episode, self._control_period = episode, control_period
        self._reward = reward or make_term(episode.reward, REWARDS, _OwnReward, cars)
        self._weighted = _added_terms(episode, cars, has_own_reward=reward is not None)
        named = [make_term(name, ENDINGS, OwnEnding, cars) for name in (*ENDINGS, *episode.endings)]
        # A later one outranks an earlier, so any that terminates outranks all that truncate.
        self._ending_terms = sorted([*named, *endings], key=lambda ending: not ending.truncates)
        self._terms = [self._reward, *(part for part, _ in self._weighted), *self._ending_terms]
        self.needs = needs_of(self._terms)

        # A car's ending is an index into these tables.
        rows = [(_short_name(ending.name), ending.truncates) for ending in self._ending_terms]
        self._engine_endings = {name: 1 + len(rows) + index for index, name in enumerate(ENGINE_ENDINGS)}
        rows += ENGINE_ENDINGS.items()
        self._names = np.array(["", *(name for name, _ in rows)], object)
        self._truncates = np.array([False, *(truncates for _, truncates in rows)])
        self._terminates = np.array([False, *(not truncates for _, truncates in rows)])
        self._is_accident = np.array([name in ACCIDENTS for name in self._names])

        self._endings = np.full(cars, RUNNING, np.int64)
        self.seconds, self.distance, self.damage = np.zeros((3, cars))  # of each car's episode
        self._race_laps, self._time_limit = np.zeros(cars), np.zeros(cars)

    @property
    def possible_endings(self) -> tuple[str, ...]:
        """The first is "", for an episode that goes on."""
        return tuple(dict.fromkeys(self._names))

    @property
    def ended(self) -> Array:
        return self._endings != RUNNING

    @property
    def terminated(self) -> Array:
        return self._terminates[self._endings]

    @property
    def truncated(self) -> Array:
        return self._truncates[self._endings]

    @property
    def ending_names(self) -> Array:
        return self._names[self._endings]

    @property
    def worth_retrying(self) -> Array:
        return self._is_accident[self._endings] & (self.seconds > SHORTEST_RETRIED)

    def reset(self, cars: Array, race_laps: Array, track_lengths: Array) -> None:
        """Cars with race laps drive that many, each within TORCS's own limit, whatever the time limit."""
        self._endings[cars] = RUNNING
        self.seconds[cars] = self.distance[cars] = self.damage[cars] = 0
        self._race_laps[cars], self._time_limit[cars] = np.inf, self._episode.time_limit
        if np.count_nonzero(racing := cars & (race_laps > 0)):
            self._race_laps[racing] = race_laps[racing]
            self._time_limit[racing] = race_laps[racing] * (84.5 + track_lengths[racing] / 10)
        self._reset_terms(cars)

    def _reset_terms(self, cars: Array) -> None:
        for part in self._terms:
            part.reset(cars)

    def _describe(self, drive: Drive, cockpit: Cockpit) -> Step:
        return Step(
            **vars(cockpit.cars(drive.after)),
            before=drive.before,
            action=drive.action,
            steering_change=drive.steering_change,
            seconds=drive.seconds,
            control_period=self._control_period,
            episode=self._episode,
            episode_seconds=self.seconds,
            episode_distance=self.distance,
            time_limit=self._time_limit,
            race_laps=self._race_laps,
            others=drive.others,
            terminated=np.zeros(len(drive.driving), bool),
        )

    def judge(self, drive: Drive, cockpit: Cockpit) -> None:
        """Adds the drive to the episodes, and ends those that an ending calls for."""
        self.seconds += drive.seconds
        self.distance += drive.after.raced - drive.before.raced
        self.damage += drive.after.damage - drive.before.damage
        self._step = self._describe(drive, cockpit)
        endings = np.zeros(len(drive.driving), int)
        for index, ending in enumerate(self._ending_terms, 1):
            endings[ending(self._step, drive.driving)] = index
        self._endings = endings * drive.driving

    def end(self, cars: Array, name: str) -> None:
        """For one of ENGINE_ENDINGS."""
        self._endings[cars] = self._engine_endings[name]

    def reward(self, drive: Drive) -> Array:
        """For the drive that was judged last. Call it once the endings are settled."""
        step, driving = self._step, drive.driving
        step.terminated = self.terminated
        total = self._reward(step, driving)
        for part, weight in self._weighted:
            total = total + weight * part(step, driving)
        return total * driving
