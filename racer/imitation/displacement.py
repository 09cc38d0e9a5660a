"""Makes up the mistakes that a teacher never shows, and their corrections (after Bojarski et al. 2016).

A robot drives the same line on every lap and cannot be pushed off it. Its clone would not know the way back.
"""

from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from racer.imitation.demonstrations import Demonstration
from sim_bridge.arrays import Array
from sim_bridge.envs.vector import TorcsVectorEnv
from sim_bridge.pilots.recovery import STEER_LOCK
from sim_bridge.scr.telemetry import ACCEL, BRAKE, STEER, Telemetry

SPREAD_ACROSS, SPREAD_ANGLE, SPREAD_SPEED = 0.5, 0.02, 0.03  # metres, radians, and a share
KNOT_TICKS = 25  # between independent draws
AIM_METRES, AIM_SECONDS = 10.0, 0.3  # the correction aims at the teacher's line so far ahead
PEDAL_GAIN = 0.05  # per km/h
CARS_AT_ONCE = 256


def _wander(ticks: int, spread: float, random: np.random.Generator) -> Array:
    knots = np.arange(0, ticks + KNOT_TICKS, KNOT_TICKS)
    return np.interp(np.arange(ticks), knots, random.normal(0, spread, len(knots)))


def _ranges_at(states: Telemetry, race: Demonstration, student: TorcsVectorEnv) -> Array:
    """What the range finders read, by setting cars down at these places."""
    ticks = len(states.data)
    readings = np.empty_like(states.ranges)
    where: dict[str, Any] = {"track": race.track_name, "torcs": race.torcs, "car": student.simulation.car}
    with closing(TorcsVectorEnv(CARS_AT_ONCE, **where, observation="ranges", angles=student.interface.angles)) as env:
        for first in range(0, ticks, CARS_AT_ONCE):
            rows = np.minimum(first + np.arange(CARS_AT_ONCE), ticks - 1)
            start = {name: getattr(states, name)[rows] for name in ("from_start", "track_pos", "angle")}
            start["track_pos"] = start["track_pos"].clip(-1, 1)
            env.reset(options={"start": start})
            readings[rows] = env.telemetry.ranges
    readings[np.abs(states.track_pos) > 1] = -1  # as SCR has it off the road
    return readings


def displaced(race: Demonstration, student: TorcsVectorEnv, random: np.random.Generator) -> Demonstration:
    """The same race a little off its line and its speed, with controls that lead back."""
    states, controls, ticks = race.states.copy(), race.controls.copy(), len(race.controls)
    across, angle, faster = (_wander(ticks, spread, random) for spread in (SPREAD_ACROSS, SPREAD_ANGLE, SPREAD_SPEED))

    aim = AIM_METRES + AIM_SECONDS * np.abs(states.speed_x) / 3.6
    controls[:, STEER] += (angle - across / aim) / STEER_LOCK
    pedal = controls[:, ACCEL] - controls[:, BRAKE] - PEDAL_GAIN * faster * states.speed_x
    controls[:, ACCEL], controls[:, BRAKE] = pedal.clip(0, 1), (-pedal).clip(0, 1)

    states.track_pos[:] += across / (race.track.at("width", states.from_start) / 2)
    states.angle[:] += angle
    states.speed_x[:] *= 1 + faster
    states.wheel_spin[:] *= 1 + faster[:, None]
    if "ranges" in student.cockpit.needs:
        states.ranges[:] = _ranges_at(states, race, student)
    return replace(race, states=states, controls=controls)
