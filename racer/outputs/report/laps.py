"""A driver's best lap, as channels against distance."""

from dataclasses import dataclass

import numpy as np

from racer.racing.entrants import Entrant
from racer.racing.runner import LocalRunner, RaceSettings
from sim_bridge.arrays import Array
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.torcs.race import ScrCar
from sim_bridge.torcs.server import Result
from sim_bridge.torcs.survey import survey

REPORT_LAPS = 5


@dataclass(frozen=True)
class DrivenLap:
    name: str
    result: Result
    time: float | None  # None if no lap was valid; the ticks are then those of the first attempt
    states: Telemetry
    controls: Array
    distance: Array  # never falling


def drive(entrant: Entrant, track: str, car: str, name: str) -> DrivenLap:
    runner = LocalRunner([entrant], track, RaceSettings(REPORT_LAPS, car, practice=entrant.is_robot))
    results = runner.run(record=True)
    recording, result = results.recording, results.followed
    assert recording
    states = Telemetry(recording.states)
    best = next((index for index, lap in enumerate(result.laps) if lap.valid and lap.time == result.best_lap), 0)
    ticks = (states.laps == best) & ~states.counting_down
    length = survey(runner.race.track, ScrCar(runner.car_name)).map.length
    distance = states.from_start[0] + states.raced[ticks] - (best + 1) * length  # the grid lies before the line
    controls = recording.controls["0"][ticks]
    return DrivenLap(
        name, result, result.best_lap, Telemetry(states.data[ticks]), controls, np.maximum.accumulate(distance)
    )


def time_gained(lap: DrivenLap, rival: DrivenLap) -> Array:
    """Seconds by which the lap is ahead of the rival's, at each of its own ticks."""
    return np.interp(lap.distance, rival.distance, rival.states.lap_time, right=np.nan) - lap.states.lap_time
