"""What a reward term or an ending receives."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.terms.cars import Cars


class EpisodeRules(Protocol):
    """Those of the episode's settings that the built-in terms read. scoring/episode.py explains them."""

    @property
    def track_limit(self) -> float: ...
    @property
    def margin(self) -> float: ...
    @property
    def damage_limit(self) -> float: ...
    @property
    def stall_time(self) -> float: ...
    @property
    def race_seconds(self) -> float: ...
    @property
    def end_on_foul(self) -> bool: ...
    @property
    def end_backwards(self) -> bool: ...


class Encounters(NamedTuple):
    """With the other cars, in one control period."""

    passed: Array  # metres gained on those from 25 m ahead to 15 m behind
    room: Array  # metres to the nearest; in front and behind they count for less
    contact: Array
    ghost_contact: Array  # which ends the episode, since a ghost cannot push back

    @classmethod
    def none(cls, cars: int) -> "Encounters":
        return cls(np.zeros(cars), np.full(cars, np.inf), np.zeros(cars, bool), np.zeros(cars, bool))

    def joined(self, other: "Encounters") -> "Encounters":
        contacts = self.contact | other.contact, self.ghost_contact | other.ghost_contact
        return Encounters(self.passed + other.passed, np.minimum(self.room, other.room), *contacts)


@dataclass
class Step(Cars):
    """One control period of many cars. What it has from Cars tells how they stand at its end."""

    before: Telemetry
    action: Array  # as the agent gave it
    steering_change: Array  # from the previous action
    seconds: Array  # simulated; ticks vary in length, so this is only about the control period
    control_period: float
    episode: EpisodeRules
    episode_seconds: Array  # this and the next are the episode's totals, with this step
    episode_distance: Array
    time_limit: Array
    race_laps: Array  # after which the episode is finished; inf unless it is a race
    others: Encounters
    terminated: Array  # for rewards; while the endings are being judged it is all False

    @property
    def after(self) -> Telemetry:
        return self.telemetry
