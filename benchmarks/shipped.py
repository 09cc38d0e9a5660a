"""Re-drives the shipped drivers and the robots.

python -m benchmarks.shipped road|allrounder|league
"""

import math
import statistics
import sys
from typing import Any

import racer
from benchmarks.common import valid_laps
from benchmarks.mouse_2017 import MOUSE_LAPS
from benchmarks.report import Report
from benchmarks.retrain import races
from racer.drivers.driver import shipped_names
from racer.racing.baseline import RobotLap, best_robot
from sim_bridge.torcs.catalog import tracks
from sim_bridge.torcs.install import VERSIONS

LEARNING_ROBOTS = ("olethros", "bt")
LONG_SESSION = 282_000  # metres: two tanks, since they stop for fuel
PUBLIC_RECORD = 63.628  # Corkscrew from rest in car1-ow1
MOST_REVERSALS = 2  # a second
MOST_ON_1_3_4 = 63.2  # seconds
LATE_SHARE = 0.02


def robots_best(name: str) -> RobotLap:
    """Of a short session, in which they carry little fuel, and a long one for those that learn on every lap."""
    track, laps = tracks()[name], int(LONG_SESSION / racer.load(name).maps[0].length)
    bests = (best_robot(track, "car1-trb1"), best_robot(track, "car1-trb1", laps, among=LEARNING_ROBOTS))
    return min(filter(None, bests), key=lambda lap: lap.time)


def road(report: Report) -> None:
    headings = ["Track", "Best lap of 5", "mouse_2017", "Ratio", "Best built-in robot", "Ratio", "Valid laps"]
    table = report.table("laps", [*headings, "On 1.3.4", "Off the road"])
    ratios, robot_ratios, valid, reversals = [], [], [], []
    for name in sorted(set(shipped_names()) & set(tracks())):
        robot = robots_best(name)
        laps = 5 if name == "spring" else 10  # as many as the tank lasts
        result, older = racer.evaluate(name, laps=laps, robots=False, torcs=VERSIONS)
        # Its first five laps are those of a five-lap race.
        best = min((lap["time"] for lap in result["laps"][:5] if lap["valid"]), default=math.inf)
        mouse = MOUSE_LAPS.get(name)
        ratios += [best / mouse] if mouse else []
        robot_ratios.append(best / robot.time)
        valid += [valid_laps(race) / laps for race in (result, older)]
        reversals.append(result["steering_reversals"])
        rivals = (mouse, mouse and best / mouse, f"{robot.time:.3f} {robot.robot}", robot_ratios[-1])
        counts = (f"{valid_laps(race)} of {laps}" for race in (result, older))
        table.row(name, best, *rivals, *counts, f"{result['off_road_share']:.0%}")
    report.check("tracks won against mouse_2017", sum(ratio < 1 for ratio in ratios), least=17)
    report.check("mean ratio to mouse_2017", statistics.fmean(ratios), most=0.96)
    report.check("tracks won against the built-in robots", sum(ratio < 1 for ratio in robot_ratios), least=18)
    report.check("mean ratio to the built-in robots", statistics.fmean(robot_ratios), most=0.98)
    report.check("lowest share of valid laps", min(valid), least=0.9)
    report.check("most steering reversals a second", max(reversals), most=MOST_REVERSALS)


def allrounder(report: Report) -> None:
    table = report.table("laps", ["Unseen track", "Sensors", "Best lap", "Ratio", "Valid of 5", "Damage", "Reversals"])
    results, clean_ratios = races("allrounder", "allrounder"), []
    for result in results:
        ratio = (result["best_lap"] or math.inf) / result["robot_best_lap"]
        clean_ratios += [] if result["noisy"] else [ratio]
        figures = (result["best_lap"], ratio, valid_laps(result), result["damage"])
        sensors = "noisy" if result["noisy"] else "clean"
        table.row(result["track"], sensors, *figures, f"{result['steering_reversals']:.1f}")
    reversals = max(result["steering_reversals"] for result in results if not result["noisy"])
    report.check("allrounder: races finished", sum(result["finished"] for result in results), least=len(results))
    report.check("allrounder: mean ratio", statistics.fmean(clean_ratios), most=1.03)
    report.check("allrounder: most steering reversals a second", reversals, most=MOST_REVERSALS)


def league(report: Report) -> None:
    def lap(torcs: str, **settings: Any) -> dict[str, Any]:
        return racer.evaluate("corkscrew-ow1", laps=1, robots=False, torcs=torcs, **settings)[0]

    for torcs, most in (("1.3.4", MOST_ON_1_3_4), ("1.3.7", PUBLIC_RECORD)):
        result = lap(torcs)
        report.check(f"{torcs}: lap from rest", result["best_lap"] or math.inf, most=most)
        report.check(f"{torcs}: damage and penalty", round(result["damage"] + result["penalty"]), most=0)
        report.check(f"{torcs}: steering reversals a second", result["steering_reversals"], most=MOST_REVERSALS)
    late = [lap("1.3.4", late_replies=LATE_SHARE, seed=seed) for seed in range(10)]
    unharmed = sum(own["damage"] == 0 and (own["best_lap"] or math.inf) < MOST_ON_1_3_4 for own in late)
    report.check("1.3.4: of ten runs with late replies, undamaged and as quick", unharmed, least=9)


if __name__ == "__main__":
    whole_report = Report()
    {part.__name__: part for part in (road, allrounder, league)}[sys.argv[1]](whole_report)
    whole_report.finish()
