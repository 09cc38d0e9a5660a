"""A race as the object that `racer evaluate --json` prints."""

from dataclasses import asdict
from typing import Any

from racer.records.record import Record
from racer.records.standings import standings
from racer.records.style import style_of
from sim_bridge.torcs.results import STOPPED

Summary = dict[str, Any]


def events_in(record: Record) -> list[dict[str, Any]]:
    return [
        {"kind": own.kind, "time": own.time, "lap": own.lap, "place": own.place}
        | {"cars": [record.cars[seat].name for seat in own.cars]}
        | own.details
        for own in record.events
    ]


def summary_of(record: Record) -> Summary:
    """About the followed car. What a remote server cannot tell is None, and so is the robots' lap until it is added."""
    seat, car = record.followed_seat, record.followed
    return {
        "driver": car.name,
        "track": record.track_name,
        "torcs": record.torcs,
        "car": car.car,
        "finished": car.finished,
        "outcome": car.outcome,
        "position": car.position,
        "damage": car.damage,
        "best_lap": car.best_lap,
        "robot_best_lap": None,
        "robot": None,
        "robot_laps": None,
        "laps": [asdict(lap) for lap in car.laps],
        "top_speed": car.top_speed,
        "penalty": car.penalty,
        **style_of(record, seat)._asdict(),
        "recoveries": len(record.events_of(seat, "recovery")) if record.has_recoveries else None,
        "missed_replies": record.missed_replies,
        "ticks": None if record.missed_replies is None else len(car.states),
        "grid": seat + 1 if record.judged else None,
        "standings": standings(record) if record.judged else None,
        "events": events_in(record),
    }


def was_stopped(summary: Summary) -> bool:
    """By Ctrl-C, before every car's race was over."""
    return any(car["outcome"] == STOPPED for car in summary["standings"] or [summary])
