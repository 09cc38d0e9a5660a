"""A race's results as plain data, for JSON and for tables."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from sim_bridge.torcs.server import Result


def _race_time(result: Result) -> float:
    return result.time + (result.penalty or 0)


def standings(names: Sequence[str], cars: Sequence[str], results: Sequence[Result]) -> list[dict[str, Any]]:
    """In grid order. Places and times include the penalties. A car that is laps down has no gap."""
    winner = min(results, key=lambda result: result.position)
    rows = []
    for name, car, result in zip(names, cars, results, strict=True):
        on_the_lead_lap = result.laps and len(result.laps) == len(winner.laps)
        rows.append(
            {
                "driver": name,
                "car": car,
                "position": result.position,
                "outcome": result.outcome,
                "time": round(_race_time(result), 3) if result.laps else None,
                "gap": round(_race_time(result) - _race_time(winner), 3) if on_the_lead_lap else None,
                "penalty": result.penalty,
                "best_lap": result.best_lap,
                "damage": result.damage,
                "contacts": result.contacts,
                "laps": [asdict(lap) for lap in result.laps],
            }
        )
    return rows


def gap_text(row: dict[str, Any], winners_laps: int) -> str | None:
    if laps_down := winners_laps - len(row["laps"]):
        return f"{laps_down:+} lap{'s' * (laps_down > 1)}"
    return f"{row['gap']:+.3f}" if row["position"] > 1 and row["gap"] is not None else None
