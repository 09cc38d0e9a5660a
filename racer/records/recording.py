"""A recording is the record of a race in a file."""

import math
import re
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from racer.records.record import CarRecord, Event, Record
from racer.records.version_1 import record_from_version_1
from racer.spreadsheets import write_csv
from racer.storage import Tree, load_tree, save_tree, unpacking
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import COLUMN_COUNT, CONTROL_NAMES, FIELDS
from sim_bridge.torcs.results import Foul, Lap

CONTROL_UNITS = ("0..1", "0..1", "", "-1..1", "0..1", "deg", "")


def _shallow(thing: Any) -> Tree:
    """As `asdict`, without copying the arrays."""
    return {part.name: getattr(thing, part.name) for part in fields(thing)}


def _car_tree(car: CarRecord) -> Tree:
    return _shallow(car) | {"laps": [asdict(lap) for lap in car.laps], "livery": np.frombuffer(car.livery, np.uint8)}


def save_record(record: Record, path: Path) -> None:
    tree = _shallow(record) | {
        "cars": [_car_tree(car) for car in record.cars],
        "events": [asdict(event) for event in record.events],
        "track_map": record.track_map and _shallow(record.track_map),
    }
    save_tree(path, "recording", tree)


def _car_from(tree: Tree) -> CarRecord:
    laps = tuple(Lap(float(lap["time"]), lap["valid"], lap["foul"] and Foul(**lap["foul"])) for lap in tree["laps"])
    parts: Tree = {"laps": laps, "angles": tuple(tree["angles"]), "livery": tree["livery"].tobytes()}
    return CarRecord(**tree | parts)


def _record_from(tree: Tree) -> Record:
    parts: Tree = {
        "cars": tuple(map(_car_from, tree["cars"])),
        "events": tuple(Event(**event | {"cars": tuple(event["cars"])}) for event in tree["events"]),
        "track_map": tree["track_map"] and TrackMap(**tree["track_map"]),
    }
    return Record(**tree | parts)


def _check(record: Record) -> None:
    """A file may come from anyone."""
    texts = [
        record.race["track"],
        "" if record.torcs is None else record.torcs,
        record.track_name,
        record.track_title,
        *(event.kind for event in record.events),
    ]
    texts += [text for car in record.cars for text in (car.name, car.car, car.outcome)]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError("its race has no names")
    for car in record.cars:
        if car.states.shape[1:] != (COLUMN_COUNT,) or car.controls.shape[1:] != (len(CONTROL_NAMES),):
            raise ValueError("its states or controls have the wrong size")
        if not re.fullmatch("(#[0-9a-fA-F]{6})?", car.colour):
            raise ValueError("a car's colour is none")
    if not len(record.clock) >= len(record.followed.states) == len(record.followed.controls):
        raise ValueError("its states and controls do not match")
    if any(seat not in range(len(record.cars)) for event in record.events for seat in event.cars):
        raise ValueError("an event names a car that is not in the race")
    if record.track_map and not record.track_map.has_columns:
        raise ValueError("its map has the wrong size")


def read_record(path: Path) -> Record:
    """This needs no TORCS."""
    tree = load_tree(path, "recording")
    with unpacking(path, "recording"):
        record = _record_from(tree) if "cars" in tree else record_from_version_1(tree)
        _check(record)
    return record


def _as_printed(value: float) -> float | None:
    """With the protocol's six digits."""
    if math.isnan(value):
        return None
    return int(value) if value.is_integer() else float(f"{value:.6g}")


def write_ticks(car: CarRecord, path: Path) -> None:
    """As CSV."""
    columns = [
        (field.scr_name + (f"_{index}" if field.width > 1 else ""), field.unit)
        for field in FIELDS
        for index in range(field.width)
    ]
    columns += [(f"control_{name}", unit) for name, unit in zip(CONTROL_NAMES, CONTROL_UNITS, strict=True)]
    rows = (map(_as_printed, row.tolist()) for row in np.concatenate([car.states, car.controls], 1))
    write_csv(path, [f"{name} [{unit}]" if unit else name for name, unit in columns], rows)
