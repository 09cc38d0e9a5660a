"""Race results as tables."""

from collections.abc import Sequence
from typing import Any

from racer.cli.terminal import print_table
from sim_bridge.torcs.race import Race
from sim_bridge.torcs.server import Result


def print_standings(names: Sequence[str], race: Race, results: Sequence[Result]) -> None:
    """Places and times include the penalties."""
    rows = []
    for name, entry, result in sorted(zip(names, race.grid, results, strict=True), key=lambda row: row[2].position):
        time = result.time + (result.penalty or 0) if result.laps else None
        laps = (len(result.laps), time, result.penalty or None, result.best_lap)
        rows.append((result.position, name, entry.car, *laps, result.damage, result.outcome))
    print_table(["Place", "Driver", "Car", "Laps", "Time", "Penalty", "Best lap", "Damage", "Result"], rows)


def print_summaries(summaries: list[dict[str, Any]]) -> None:
    def laps(summary: dict[str, Any]) -> str:
        return " ".join(f"{lap['time']:.3f}{'*' if lap['valid'] is False else ''}" for lap in summary["laps"]) or "none"

    def robot(summary: dict[str, Any]) -> str | None:
        return summary["robot"] and f"{summary['robot_best_lap']:.3f} {summary['robot']}"

    def gap(summary: dict[str, Any]) -> str | None:
        """The robot's time is a flying lap, which a lone lap from rest cannot be set against."""
        comparable = summary["robot"] and summary["best_lap"] and len(summary["laps"]) > 1
        return f"{summary['best_lap'] / summary['robot_best_lap'] - 1:+.1%}" if comparable else None

    rows = [
        (s["track"], s["best_lap"], robot(s), gap(s), s["damage"], f"{s['top_speed']:.0f} km/h", s["outcome"])
        for s in summaries
    ]
    print_table(
        ["Track", "Best lap", "Best robot in 5 laps", "Gap", "Damage", "Top speed", "Result"],
        rows,
        f"{summaries[0]['driver']} in {summaries[0]['car']}",
    )
    for summary in summaries:
        remarks = [f"Laps on {summary['track']}: {laps(summary)}."]
        remarks += [f"Time penalty {summary['penalty']:.2f} s."] if summary["penalty"] else []
        remarks += [f"Recovery used {summary['recoveries']} times."] if summary["recoveries"] else []
        remarks += [f"Missed {summary['missed_replies']} of {summary['ticks']} replies."] if summary["ticks"] else []
        print(" ".join(remarks))
        for number, lap in enumerate(summary["laps"], 1):
            if lap["foul"]:
                print("  * Lap {} is void: {cause} on the {side} at {from_start:.0f} m.".format(number, **lap["foul"]))
        if summary["off_road_share"] is not None:
            print(
                f"  Off the road {summary['off_road_share']:.1%} of the time; "
                f"{summary['steering_reversals']:.2f} steering reversals a second."
            )
