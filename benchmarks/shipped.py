"""Re-drives the shipped drivers and the robots, and prints the tables of docs/results.md.

python -m benchmarks.shipped [road] [allrounder] [league]
"""

import json
import math
import statistics
import sys

import racer
from benchmarks.common import Targets, print_row, print_table, valid_laps
from benchmarks.mouse_2017 import MOUSE_LAPS
from benchmarks.retrain import races
from racer.drivers.driver import shipped_folder, shipped_names
from racer.racing.baseline import RobotLap, best_robot
from sim_bridge.torcs.catalog import tracks

LEARNING_ROBOTS = ("olethros", "bt")
LONG_SESSION = 282_000  # metres: two tanks, since they stop for fuel
PUBLIC_RECORD = 63.628  # Corkscrew from rest in car1-ow1
MOST_REVERSALS = 2  # a second
LATE_SHARE = 0.02


def robots_best(name: str) -> RobotLap:
    """Of a short session, in which they carry little fuel, and a long one for those that learn on every lap."""
    track, laps = tracks()[name], int(LONG_SESSION / racer.load(name).maps[0].length)
    bests = (best_robot(track, "car1-trb1"), best_robot(track, "car1-trb1", laps, among=LEARNING_ROBOTS))
    return min(filter(None, bests), key=lambda lap: lap.time)


def road(targets: Targets) -> None:
    headings = ["Track", "Training (CPU s)", "Best lap of 5", "mouse_2017", "Ratio", "Best built-in robot", "Ratio"]
    print_table([*headings, "Valid laps", "Reversals", "Off the road"])
    ratios, robot_ratios, valid, reversals = [], [], [], []
    for name in sorted(set(shipped_names()) & set(tracks())):
        card, robot = json.loads((shipped_folder() / name / "card.json").read_text()), robots_best(name)
        laps = 5 if name == "spring" else 10  # as many as the tank lasts
        (result,) = racer.evaluate(name, laps=laps, robots=False)  # its first five laps are those of a five-lap race
        best = min((lap["time"] for lap in result["laps"][:5] if lap["valid"]), default=math.inf)
        mouse = MOUSE_LAPS.get(name)
        ratios += [best / mouse] if mouse else []
        robot_ratios.append(best / robot.time)
        valid.append(valid_laps(result) / laps)
        reversals.append(result["steering_reversals"])
        rivals = (mouse, mouse and best / mouse, f"{robot.time:.3f} {robot.robot}", robot_ratios[-1])
        style = (f"{reversals[-1]:.1f}", f"{result['off_road_share']:.0%}")
        print_row(name, card["training_seconds"], best, *rivals, f"{valid_laps(result)} of {laps}", *style)
    targets.check("tracks won against mouse_2017", sum(ratio < 1 for ratio in ratios), least=17)
    targets.check("mean ratio to mouse_2017", statistics.fmean(ratios), most=0.98)
    targets.check("tracks won against the built-in robots", sum(ratio < 1 for ratio in robot_ratios), least=18)
    targets.check("mean ratio to the built-in robots", statistics.fmean(robot_ratios), most=0.98)
    targets.check("lowest share of valid laps", min(valid), least=0.9)
    targets.check("most steering reversals a second", max(reversals), most=MOST_REVERSALS)


def allrounder(targets: Targets) -> None:
    print_table(["Unseen track", "Sensors", "Best lap", "Ratio", "Valid of 5", "Damage", "Reversals"])
    results, clean_ratios = races("allrounder", "allrounder"), []
    for result in results:
        ratio = (result["best_lap"] or math.inf) / result["robot_best_lap"]
        clean_ratios += [] if result["noisy"] else [ratio]
        figures = (result["best_lap"], ratio, valid_laps(result), result["damage"])
        sensors = "noisy" if result["noisy"] else "clean"
        print_row(result["track"], sensors, *figures, f"{result['steering_reversals']:.1f}")
    reversals = max(result["steering_reversals"] for result in results if not result["noisy"])
    targets.check("allrounder: races finished", sum(result["finished"] for result in results), least=len(results))
    targets.check("allrounder: mean ratio", statistics.fmean(clean_ratios), most=1.03)
    targets.check("allrounder: most steering reversals a second", reversals, most=MOST_REVERSALS)


def league(targets: Targets) -> None:
    (result,) = racer.evaluate("corkscrew-ow1", laps=1, robots=False)
    record = result["best_lap"] or math.inf
    targets.check(f"corkscrew-ow1: lap from rest, {record}", record, most=PUBLIC_RECORD)
    targets.check("corkscrew-ow1: damage and penalty", result["damage"] + result["penalty"], most=0)
    targets.check("corkscrew-ow1: steering reversals a second", result["steering_reversals"], most=MOST_REVERSALS)
    unharmed = 0
    for seed in range(10):
        (late,) = racer.evaluate("corkscrew-ow1", laps=1, robots=False, late_replies=LATE_SHARE, seed=seed)
        unharmed += late["damage"] == 0 and (late["best_lap"] or math.inf) <= record + 0.5
    targets.check("corkscrew-ow1: of ten runs with late replies, undamaged and within 0.5 s", unharmed, least=9)


if __name__ == "__main__":
    all_targets = Targets()
    for part in (road, allrounder, league):
        if not sys.argv[1:] or part.__name__ in sys.argv:
            part(all_targets)
    all_targets.exit()
