"""Race results as tables."""

import statistics
from collections import Counter
from typing import Any

from racer.cli.terminal import print_table
from racer.racing.baseline import ROBOT_LAPS
from racer.records.standings import gap_text

MOST_CONTACTS = 5  # that are told one by one


def print_standings(standings: list[dict[str, Any]], title: str = "") -> None:
    """Columns that tell nothing are left out, so that it fits a terminal."""
    rows = sorted(standings, key=lambda row: row["position"])
    columns = {
        "Position": [row["position"] for row in rows],
        "Driver": [row["driver"] for row in rows],
        "Car": [row["car"] for row in rows],
        "Laps": [len(row["laps"]) for row in rows],
        "Time": [row["time"] for row in rows],
        "Gap": [gap_text(row, len(rows[0]["laps"])) for row in rows],
        "Penalty": [row["penalty"] or None for row in rows],
        "Best lap": [row["best_lap"] for row in rows],
        "Contacts": [row["contacts"] for row in rows],
        "Damage": [row["damage"] for row in rows],
        "Result": [row["outcome"] for row in rows],
    }
    if len(set(columns["Car"])) == 1:
        del columns["Car"]
    if not any(columns["Penalty"]):
        del columns["Penalty"]
    print_table(list(columns), zip(*columns.values(), strict=True), title)


def _print_series(summaries: list[dict[str, Any]]) -> None:
    finished = [summary for summary in summaries if summary["finished"]]
    wins = sum(summary["position"] == 1 for summary in finished)
    positions = Counter(summary["position"] for summary in summaries)
    damages = [summary["damage"] for summary in summaries]
    print(f"Won {wins} of {len(summaries)} races, and finished {len(finished)}.")
    print("Positions: " + ", ".join(f"P{position} × {count}" for position, count in sorted(positions.items())) + ".")
    print(f"Damage: median {statistics.median(damages):,.0f}, most {max(damages):,}.")


def _where(summary: dict[str, Any], with_torcs: bool) -> str:
    return f"{summary['track']} (TORCS {summary['torcs']})" if with_torcs else summary["track"]


def _summary_row(summary: dict[str, Any], where: str) -> tuple[object, ...]:
    best_lap, robot_lap = summary["best_lap"], summary["robot_best_lap"]
    robot = f"{robot_lap:.3f} {summary['robot']}" if robot_lap else None
    # The robot's time is a flying lap, which a lone lap from rest cannot be set against.
    comparable = robot_lap and best_lap and len(summary["laps"]) > 1
    gap = f"{best_lap / robot_lap - 1:+.1%}" if comparable else None
    top_speed = f"{summary['top_speed']:.0f} km/h"
    return where, best_lap, robot, gap, summary["damage"], top_speed, summary["outcome"]


def _print_contacts(summary: dict[str, Any]) -> None:
    """The driver's own. Another's server does not tell with whom."""
    contacts = [own for own in summary["events"] if own.get("manner") and summary["driver"] in own["cars"]]
    for own in contacts[:MOST_CONTACTS]:
        print(
            "  Contact on lap {lap} at {place:.0f} m: {cars[0]} hit {cars[1]}, {manner}, "
            "closing at {closing_speed:.0f} km/h.".format(**own)
        )
    if rest := Counter(own["manner"] for own in contacts[MOST_CONTACTS:]):
        print(f"  Later contacts: {', '.join(f'{count} {manner}' for manner, count in rest.items())}.")


def _print_remarks(summary: dict[str, Any], where: str) -> None:
    times = " ".join(f"{lap['time']:.3f}{'*' if lap['valid'] is False else ''}" for lap in summary["laps"])
    remarks = [f"Laps on {where}: {times or 'none'}."]
    if summary["penalty"]:
        remarks.append(f"Time penalty {summary['penalty']:.3f} s.")
    if summary["recoveries"]:
        remarks.append(f"Recovery used {summary['recoveries']} times.")
    if summary["ticks"]:
        remarks.append(f"Missed {summary['missed_replies']} of {summary['ticks']} replies.")
    print(" ".join(remarks))
    for number, lap in enumerate(summary["laps"], 1):
        if lap["foul"]:
            print("  * Lap {} is void: {cause} on the {side} at {from_start:.0f} m.".format(number, **lap["foul"]))
    _print_contacts(summary)
    if summary["off_road_share"] is not None:
        print(
            f"  Off the road {summary['off_road_share']:.1%} of the time; "
            f"{summary['steering_reversals']:.2f} steering reversals a second."
        )


def print_summaries(summaries: list[dict[str, Any]]) -> None:
    first, mixed = summaries[0], len({summary["torcs"] for summary in summaries}) > 1
    in_traffic = [summary for summary in summaries if len(summary["standings"] or ()) > 1]
    for summary in in_traffic:
        print_standings(summary["standings"], f"{_where(summary, mixed)}, from position {summary['grid']}")
    robot = "Best robot alone" if in_traffic else f"Best robot in {ROBOT_LAPS} laps"
    headings = ["Track", "Best lap", robot, "Gap", "Damage", "Top speed", "Result"]
    title = f"{first['driver']} in {first['car']}" + (
        f", TORCS {first['torcs']}" if first["torcs"] and not mixed else ""
    )
    print_table(headings, (_summary_row(summary, _where(summary, mixed)) for summary in summaries), title)
    for summary in summaries:
        _print_remarks(summary, _where(summary, mixed))
    if len(in_traffic) > 1:
        _print_series(in_traffic)
