"""What a reward term or an ending receives."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sim_bridge.arrays import Array
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.cars import Cars

if TYPE_CHECKING:
    from sim_bridge.task.episode import Episode


@dataclass
class Step(Cars):
    """One control period of many cars. What it has from Cars tells how they stand at its end."""

    before: Telemetry
    action: Array  # as the agent gave it
    steering_change: Array  # from the previous action
    seconds: Array  # simulated; ticks vary in length, so this is only about the control period
    control_period: float
    episode: "Episode"  # the settings
    episode_seconds: Array  # this and the next are the episode's totals, with this step
    episode_distance: Array
    time_limit: Array
    race_laps: Array  # after which the episode is finished; inf unless it is a race
    terminated: Array  # for rewards; while the endings are being judged it is all False

    @property
    def after(self) -> Telemetry:
        return self.telemetry
