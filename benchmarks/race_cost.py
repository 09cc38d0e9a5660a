"""What a trained driver adds to the processor time of a race, and how a series uses the cores.

python -m benchmarks.race_cost
"""

import statistics
import time
from typing import Any

import racer
from benchmarks.common import children_seconds
from benchmarks.racing import ROBOTS
from benchmarks.report import Report
from racer.resources import usable_cores

TRACKS, ROUNDS, LAPS = ("g-track-1", "street-1", "wheel-2"), 3, 3
SEVENTH_ROBOT = "robot:bt:3"  # only six robots have car1-trb1, so this one has car2-trb1
FROM_LAST: dict[str, Any] = {"opponents": ROBOTS, "grid": len(ROBOTS) + 1, "laps": LAPS, "robots": False}


def cpu_seconds(driver: str, track: str) -> float:
    """Of one race, ours and TORCS's together. The followed car's telemetry comes over UDP, also if it is a robot."""
    began = time.process_time() + children_seconds()
    (race,) = racer.evaluate(driver, track=track, car="car1-trb1", **FROM_LAST)
    assert len(race["standings"]) == 7 and len(race["laps"]) == LAPS
    return time.process_time() + children_seconds() - began


def one_race(report: Report) -> None:
    table = report.table("races", ["Track", "champion among six robots (CPU s)", "Seven robots (CPU s)", "Ratio"])
    ratios = []
    for track in TRACKS:
        rounds = [[cpu_seconds(driver, track) for driver in ("champion", SEVENTH_ROBOT)] for _ in range(ROUNDS)]
        ours, robots = map(statistics.median, zip(*rounds, strict=True))
        ratios.append(ours / robots)
        table.row(track, ours, robots, ratios[-1])
    report.check("champion among six robots, against seven robots", statistics.fmean(ratios), most=1.4)


def series(report: Report) -> None:
    cores, began, cpu_before = usable_cores(), time.monotonic(), time.process_time() + children_seconds()
    races = racer.evaluate("champion", track=TRACKS[0], races=4 * cores, **FROM_LAST)
    busy = (time.process_time() + children_seconds() - cpu_before) / (time.monotonic() - began)
    assert races[0] == racer.evaluate("champion", track=TRACKS[0], **FROM_LAST)[0]
    report.check("share of the cores that a series keeps busy", busy / cores, least=0.85)


if __name__ == "__main__":
    whole_report = Report()
    one_race(whole_report)
    series(whole_report)
    whole_report.finish()
