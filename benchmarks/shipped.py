"""Re-drives the shipped drivers and the robots, and prints the tables of docs/results.md."""

import json
import os
import statistics

from benchmarks.common import Targets, print_row, print_table, scratch
from benchmarks.retrain import SPECIAL, races
from racer.racing.driver import shipped_folder, shipped_names

if __name__ == "__main__":
    targets, ratios = Targets(), []
    with scratch() as cache:
        os.environ.setdefault("XDG_CACHE_HOME", str(cache))  # so that the robots race again, unless a cache is named
        print_table(["Track", "Training (s)", "Best lap", "Best robot", "Ratio", "Valid laps"])
        for name in sorted(set(shipped_names()) - set(SPECIAL)):
            (result,), card = races(name, name), json.loads((shipped_folder() / name / "card.json").read_text())
            ratios.append(result["best_lap"] / result["robot_best_lap"])
            robot = f"{result['robot_best_lap']:.3f} {result['robot']}"
            print_row(
                name,
                card["training_seconds"],
                result["best_lap"],
                robot,
                ratios[-1],
                sum(lap["valid"] for lap in result["laps"]),
            )
        print()
        unseen = races("allrounder", "allrounder")
        print_table(["Unseen track", "Sensors", "Best lap", "Ratio", "Laps", "Damage", "Recoveries"])
        for result in unseen:
            result["ratio"] = (result["best_lap"] or float("inf")) / result["robot_best_lap"]
            sensors = "noisy" if result["noisy"] else "clean"
            print_row(
                result["track"],
                sensors,
                result["best_lap"],
                result["ratio"],
                len(result["laps"]),
                result["damage"],
                result["recoveries"],
            )
        (league,) = races("corkscrew-ow1", "corkscrew-ow1")
    targets.check("road tracks won", sum(ratio < 1 for ratio in ratios), least=18)
    targets.check("mean ratio", statistics.fmean(ratios), most=0.98)
    targets.check("allrounder: races finished", sum(result["finished"] for result in unseen), least=12)
    targets.check(
        "allrounder: mean ratio",
        statistics.fmean(result["ratio"] for result in unseen if not result["noisy"]),
        most=1.12,
    )
    targets.check(f"corkscrew-ow1: lap from rest, {league['best_lap']}", league["best_lap"], most=65.967)
    targets.check("corkscrew-ow1: damage and penalty", league["damage"] + league["penalty"], most=0)
    targets.exit()
