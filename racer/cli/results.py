"""Race results as tables."""

from collections.abc import Sequence
from typing import Any

from racer.cli.terminal import print_table
from racer.racing.baseline import ROBOT_LAPS
from sim_bridge.torcs.server import Result


def print_standings(names: Sequence[str], cars: Sequence[str], results: Sequence[Result]) -> None:
    """Places and times include the penalties."""
    rows = []
    for name, car, result in sorted(zip(names, cars, results, strict=True), key=lambda row: row[2].position):
        time = result.time + (result.penalty or 0) if result.laps else None
        laps = (len(result.laps), time, result.penalty or None, result.best_lap)
        rows.append((result.position, name, car, *laps, result.damage, result.outcome))
    print_table(["Place", "Driver", "Car", "Laps", "Time", "Penalty", "Best lap", "Damage", "Result"], rows)


def _summary_row(summary: dict[str, Any]) -> tuple[object, ...]:
    best_lap, robot_lap = summary["best_lap"], summary["robot_best_lap"]
    robot = f"{robot_lap:.3f} {summary['robot']}" if robot_lap else None
    # The robot's time is a flying lap, which a lone lap from rest cannot be set against.
    comparable = robot_lap and best_lap and len(summary["laps"]) > 1
    gap = f"{best_lap / robot_lap - 1:+.1%}" if comparable else None
    top_speed = f"{summary['top_speed']:.0f} km/h"
    return summary["track"], best_lap, robot, gap, summary["damage"], top_speed, summary["outcome"]


def _print_remarks(summary: dict[str, Any]) -> None:
    times = " ".join(f"{lap['time']:.3f}{'*' if lap['valid'] is False else ''}" for lap in summary["laps"])
    remarks = [f"Laps on {summary['track']}: {times or 'none'}."]
    if summary["penalty"]:
        remarks.append(f"Time penalty {summary['penalty']:.2f} s.")
    if summary["recoveries"]:
        remarks.append(f"Recovery used {summary['recoveries']} times.")
    if summary["ticks"]:
        remarks.append(f"Missed {summary['missed_replies']} of {summary['ticks']} replies.")
    print(" ".join(remarks))
    for number, lap in enumerate(summary["laps"], 1):
        if lap["foul"]:
            print("  * Lap {} is void: {cause} on the {side} at {from_start:.0f} m.".format(number, **lap["foul"]))
    if summary["off_road_share"] is not None:
        print(
            f"  Off the road {summary['off_road_share']:.1%} of the time; "
            f"{summary['steering_reversals']:.2f} steering reversals a second."
        )


def print_summaries(summaries: list[dict[str, Any]]) -> None:
    headings = ["Track", "Best lap", f"Best robot in {ROBOT_LAPS} laps", "Gap", "Damage", "Top speed", "Result"]
    print_table(headings, map(_summary_row, summaries), f"{summaries[0]['driver']} in {summaries[0]['car']}")
    for summary in summaries:
        _print_remarks(summary)
