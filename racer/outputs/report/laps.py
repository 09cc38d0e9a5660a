"""One lap of a race, as channels against distance."""

from dataclasses import dataclass

import numpy as np

from racer.outputs.report.races import RaceData
from sim_bridge.arrays import Array
from sim_bridge.errors import require
from sim_bridge.scr.telemetry import Telemetry


@dataclass(frozen=True)
class DrivenLap:
    name: str
    number: int  # 1 is the lap from rest
    time: float | None  # None if it was not completed
    length: float  # of the track
    states: Telemetry
    controls: Array
    distance: Array  # metres from the line, never falling; negative on the grid
    setting: str = ""  # such as "driven alone"

    def time_at(self, distance: Array) -> Array:
        """On the lap's clock. NaN where it never got."""
        places, times = self.distance, self.states.lap_time
        if self.time:
            before_the_line = places < self.length
            places, times = (
                np.append(places[before_the_line], self.length),
                np.append(times[before_the_line], self.time),
            )
        return np.interp(distance, places, times, right=self.time or np.nan)

    def speed_at(self, distance: float) -> float:
        return float(np.interp(distance, self.distance, self.states.speed_x))


def _best_number(race: RaceData) -> int:
    """Of the best valid lap, or else of the first."""
    laps, best = race.result.laps, race.result.best_lap
    return next((number for number, lap in enumerate(laps, 1) if lap.valid is not False and lap.time == best), 1)


def lap_of(race: RaceData, number: int = 0, setting: str = "") -> DrivenLap:
    """0 is the best."""
    laps, states, length = race.result.laps, race.states, race.track.length
    most = max(1, len(laps))
    require(0 <= number <= most, "--lap", number, f"0 for the best, or up to {most}, as far as {race.name} got")
    number = number or _best_number(race)
    ticks = states.laps == number - 1
    roughly = states.from_start[0] + states.raced[ticks] - number * length  # the grid lies before the line
    distance = states.from_start[ticks] + length * np.round((roughly - states.from_start[ticks]) / length)
    time = laps[number - 1].time if laps else None
    own_states, controls = Telemetry(states.data[ticks]), race.controls[ticks]
    return DrivenLap(race.name, number, time, length, own_states, controls, np.maximum.accumulate(distance), setting)


def time_gained(lap: DrivenLap, reference: DrivenLap, distance: Array) -> Array:
    """Seconds by which the lap is ahead of the reference's."""
    return reference.time_at(distance * reference.length / lap.length) - lap.time_at(distance)
