"""Notices a track on which the bold recipe never gets round, such as one whose bumps spin the car by chance."""

from collections.abc import Sequence
from dataclasses import dataclass

from racer.collect.messages import Trial


@dataclass
class Caution:
    faulty_trials: int = 0  # before the first faultless one
    got_round: bool = False

    def follow(self, trials: Sequence[Trial]) -> None:
        for trial in trials:
            self.got_round |= trial.figures.get("eval/finished_share", 1) == 1
            self.faulty_trials += not self.got_round

    def is_due(self, after: int) -> bool:
        """Once it is, it stays so: going back would bring the crashes back."""
        return 0 < after <= self.faulty_trials
