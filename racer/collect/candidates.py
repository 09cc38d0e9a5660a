"""A policy that is being tested in several races, and its score once they are run."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from racer.collect.messages import Trial
from racer.policies.protocol import Policy

NO_LAP = 1e9  # seconds; JSON has no infinity


class Heat(NamedTuple):
    """One of a trial's races."""

    track: int
    variation: float  # 0 is the race that `evaluate` drives; up to 1, another fuel load and start


class HeatResult(NamedTuple):
    track: int
    share: float  # of the distance, driven without a void lap
    best_lap: float  # infinite without one


@dataclass(eq=False)
class Candidate:
    policy: Policy
    version: int
    unstarted: list[Heat]
    results: list[HeatResult] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.heats = len(self.unstarted)

    @property
    def started(self) -> bool:
        return len(self.unstarted) < self.heats

    @property
    def complete(self) -> bool:
        return len(self.results) == self.heats

    def trial(self) -> Trial:
        """Getting round comes first, then the mean of the heats' laps. The figure is each track's best lap."""
        tracks, shares, laps = np.array(self.results).T
        timed = [laps[(tracks == track) & np.isfinite(laps)] for track in np.unique(tracks)]
        share, mean_lap = float(shares.mean()), NO_LAP
        figures = {"eval/finished_share": share}
        if all(len(own) for own in timed):
            mean_lap = float(np.mean([own.mean() for own in timed]))
            figures["eval/lap_time"] = float(np.mean([own.min() for own in timed]))
        return Trial(self.policy, self.version, (share, -mean_lap), figures)
