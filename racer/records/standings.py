"""A race's order as plain data, for JSON and for tables."""

from dataclasses import asdict
from typing import Any

from racer.records.record import Record


def standings(record: Record) -> list[dict[str, Any]]:
    """In grid order. Positions and times include the penalties. Only a finisher on the winner's lap has a gap."""
    winner = min(record.cars, key=lambda car: car.position)
    rows = []
    for seat, car in enumerate(record.cars):
        on_the_lead_lap = car.finished and len(car.laps) == len(winner.laps)
        rows.append(
            {
                "driver": car.name,
                "car": car.car,
                "position": car.position,
                "outcome": car.outcome,
                "time": round(car.race_time, 3) if car.laps else None,
                "gap": round(car.race_time - winner.race_time, 3) if on_the_lead_lap else None,
                "penalty": car.penalty,
                "best_lap": car.best_lap,
                "damage": car.damage,
                "contacts": len(record.events_of(seat, "contact")),
                "laps": [asdict(lap) for lap in car.laps],
            }
        )
    return rows


def laps_text(laps: int) -> str:
    return f"{laps} lap" if abs(laps) == 1 else f"{laps} laps"


def gap_text(row: dict[str, Any], winners_laps: int) -> str | None:
    if laps_down := winners_laps - len(row["laps"]):
        return f"+{laps_text(laps_down)}" if laps_down > 0 else laps_text(laps_down)
    return f"{row['gap']:+.3f}" if row["position"] > 1 and row["gap"] is not None else None
