"""Pilots that hold a line and a speed, for staging what happens between cars in real TORCS."""

import numpy as np

from racer.racing.entrants import entrants_of
from racer.racing.runner import LocalRunner, RaceSettings
from racer.racing.ticks import StopRace
from sim_bridge.pilots.recovery import controls_towards

STRAIGHT_START = "g-track-2"  # its grid and the next 300 m are straight


def in_lane(state, track_pos, speed):
    course = float(state.angle) - np.clip(0.4 * (float(state.track_pos) - track_pos), -0.2, 0.2)
    return controls_towards(state, course / 0.366, speed)


def staged_race(plans, seconds):
    """For one or two cars. A plan takes the time and by how many metres its car leads the other, and gives a trackPos
    and a speed. The plans are by name, in grid order."""
    raced = [0.0, 0.0]

    def pilot_of(seat, plan):
        def pilot(state):
            raced[seat] = float(state.raced) - 10 * seat  # the grid's spacing
            return in_lane(state, *plan(float(state.lap_time), raced[seat] - raced[1 - seat]))

        return pilot

    def stop(state, controls):
        if state.lap_time > seconds:
            raise StopRace

    pilots = {name: pilot_of(seat, plan) for seat, (name, plan) in enumerate(plans.items())}
    return LocalRunner(entrants_of(pilots), STRAIGHT_START, RaceSettings(1)).run([stop])
