"""Reads recordings of version 1, which hold one car's telemetry, the controls of our other cars, and no results."""

import numpy as np

from racer.records.events import with_events
from racer.records.record import CarRecord, Record
from racer.records.taking import clock_of
from racer.storage import Tree
from sim_bridge.arrays import Array
from sim_bridge.scr.telemetry import COLUMN_COUNT, CONTROL_NAMES, Telemetry
from sim_bridge.torcs.catalog import find_robot
from sim_bridge.torcs.install import has_engine
from sim_bridge.torcs.results import Lap, Result

NO_STATES, NO_CONTROLS = np.zeros((0, COLUMN_COUNT), np.float32), np.zeros((0, len(CONTROL_NAMES)), np.float32)


def _result_in(states: Array) -> Result:
    if not len(states):
        return Result((), "recorded", 0, 0.0, 0)
    telemetry = Telemetry(states)
    times = telemetry.last_lap_time[1:][np.diff(telemetry.laps) > 0]
    laps = tuple(Lap(round(float(time), 3), None) for time in times)
    position, top_speed = int(np.nan_to_num(telemetry.position[-1])), round(float(telemetry.speed_x.max()), 1)
    return Result(laps, "recorded", int(telemetry.damage[-1]), top_speed, position)


def _car(tree: Tree, seat: int) -> CarRecord:
    entry, followed = tree["race"]["grid"][seat], seat == tree["followed"]
    if "robot" in entry:
        name = f"robot:{entry['robot'].partition(':')[0]}"
        car = find_robot(entry["robot"], "").car if has_engine() else "a robot's car"
    else:
        name, car = entry.get("name", "") or "driver", entry["car"]
    states, controls = tree["states"] if followed else NO_STATES, tree["controls"].get(str(seat), NO_CONTROLS)
    angles = tuple(tree["angles"]) if followed else ()
    return CarRecord(**vars(_result_in(states)), name=name, car=car, states=states, controls=controls, angles=angles)


def record_from_version_1(tree: Tree) -> Record:
    """What its telemetry tells. racing/replays.py can add the race engine's verdicts."""
    race = tree["race"]
    cars = tuple(_car(tree, seat) for seat in range(len(race["grid"])))
    name = race["track"].rpartition("/")[2]
    clock = clock_of(tree["states"])
    return with_events(
        Record(cars, tree["followed"], clock, (), race, name, name, remote=tree["remote"], has_recoveries=False)
    )
