"""Who races whom, and who gets the points. docs/seasons.md states the same in words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import NamedTuple

from racer.seasons.results import FINAL, HEAT, Fixture, RaceResult, TeamResult
from sim_bridge.cache import digest


@dataclass
class Round:
    """The races on one track. Each stage follows from the results of those before it."""

    number: int
    heat_size: int
    seed: int
    qualifying: list[RaceResult] = field(default_factory=list)
    heats: list[RaceResult] = field(default_factory=list)
    finals: list[RaceResult] = field(default_factory=list)  # none if nobody reached it

    def _qualifying_rank(self, result: TeamResult) -> tuple[bool, float, float, str]:
        quickest = min((lap.time for lap in result.laps), default=math.inf)
        lot = digest(self.seed, self.number, result.team)
        return not result.started, result.best_lap or math.inf, result.best_lap or quickest, lot

    def qualifying_order(self) -> list[TeamResult]:
        return sorted((race.teams[0] for race in self.qualifying), key=self._qualifying_rank)

    def _qualified(self) -> list[str]:
        return [result.team for result in self.qualifying_order() if result.started]

    def heat_fixtures(self) -> list[Fixture]:
        """Dealt out to and fro, so that the heats are about equally strong. A field that fits the final has none."""
        teams = self._qualified()
        if (count := math.ceil(len(teams) / self.heat_size)) < 2:
            return []
        to_and_fro = [*range(count), *reversed(range(count))]
        grids = [
            tuple(team for rank, team in enumerate(teams) if to_and_fro[rank % len(to_and_fro)] == heat)
            for heat in range(count)
        ]
        return [Fixture(self.number, HEAT, grid, number) for number, grid in enumerate(grids, 1)]

    def _heat_finishers(self) -> list[str]:
        """The winners, then the seconds, and so on; among equals, the better in qualifying."""
        qualified = self._qualified()
        finishers = [own for heat in self.heats for own in heat.teams if own.finished]
        return [own.team for own in sorted(finishers, key=lambda own: (own.position, qualified.index(own.team)))]

    def final_fixtures(self) -> list[Fixture]:
        grid = self._heat_finishers()[: self.heat_size] if self.heats else self._qualified()
        return [Fixture(self.number, FINAL, tuple(grid))] if grid else []

    def classified(self) -> list[str]:
        """The final's finishers, and then those that finished a heat and missed the final."""
        finishers = [own.team for final in self.finals for own in final.teams if own.finished]
        return finishers + self._heat_finishers()[self.heat_size :]

    @property
    def races(self) -> list[RaceResult]:
        return [*self.qualifying, *self.heats, *self.finals]

    def last_result(self, team: str) -> TeamResult:
        return [own for race in self.races for own in race.teams if own.team == team][-1]


class Score(NamedTuple):
    """Of one team in one round."""

    position: int | None
    points: float
    outcome: str  # of its last race there


class Standing(NamedTuple):
    team: str
    points: float
    scores: tuple[Score, ...]  # by round


def _plain(points: float) -> float:
    """Without the noise of adding fractions, which would break a tie."""
    return int(points) if points == int(points) else round(points, 6)


def _scores(teams: Sequence[str], round: Round, points: Sequence[float]) -> dict[str, Score]:
    scores = {team: Score(None, 0, round.last_result(team).outcome) for team in teams}
    for position, (team, own) in enumerate(zip(round.classified(), chain(points, repeat(0)), strict=False), 1):
        scores[team] = scores[team]._replace(position=position, points=_plain(own))
    return scores


def standings_of(teams: Sequence[str], rounds: Sequence[Round], points: Sequence[float]) -> list[Standing]:
    """A tie goes to the team with more wins, then more second places, and so on. Then it goes to the better position
    in the latest round in which they differ, then to more starts, and at last to the last round's qualifying."""
    scores = [_scores(teams, round, points) for round in rounds]
    last_qualifying = [result.team for result in rounds[-1].qualifying_order()]

    def rank(standing: Standing) -> tuple[object, ...]:
        positions = [score.position or math.inf for score in standing.scores]
        starts = sum(round.last_result(standing.team).started for round in rounds)
        return -standing.points, sorted(positions), positions[::-1], -starts, last_qualifying.index(standing.team)

    own_scores = {team: tuple(of_round[team] for of_round in scores) for team in teams}
    table = [Standing(team, _plain(sum(score.points for score in own)), own) for team, own in own_scores.items()]
    return sorted(table, key=rank)
