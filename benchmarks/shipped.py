"""Re-drives allrounder and corkscrew-ow1.

python -m benchmarks.shipped allrounder|league
"""

import math
import statistics
import sys
from typing import Any

import racer
from benchmarks.common import MOST_REVERSALS, valid_laps
from benchmarks.report import Report
from racer.config.racing_recipes import UNSEEN_TRACKS

PUBLIC_RECORD = 63.628  # Corkscrew from rest in car1-ow1
MOST_ON_1_3_4 = 63.2  # seconds
LATE_SHARE = 0.02


def allrounder(report: Report) -> None:
    assert not set(UNSEEN_TRACKS) & set(racer.load("allrounder").tracks), "it must not have trained on these tracks"
    clean = racer.evaluate("allrounder", track=UNSEEN_TRACKS)
    noisy = racer.evaluate("allrounder", track=UNSEEN_TRACKS, robots=False, noisy=True)
    older = racer.evaluate("allrounder", track=UNSEEN_TRACKS, robots=False, torcs="1.3.4")
    headings = ["Track", "Best valid lap", "Ratio to the best built-in robot", "Valid of 5", "Damage"]
    table = report.table("laps", [*headings, "With noisy sensors: valid of 5", "Damage", "On 1.3.4: damage"])
    ratios = [(race["best_lap"] or math.inf) / race["robot_best_lap"] for race in clean]
    for race, ratio, with_noise, on_1_3_4 in zip(clean, ratios, noisy, older, strict=True):
        elsewhere = (valid_laps(with_noise), with_noise["damage"], on_1_3_4["damage"])
        table.row(race["track"], race["best_lap"], ratio, valid_laps(race), race["damage"], *elsewhere)
    races, reversals = [*clean, *noisy, *older], max(race["steering_reversals"] for race in clean)
    report.check("races finished", sum(race["finished"] for race in races), least=len(races))
    report.check("mean ratio", statistics.fmean(ratios), most=1.03)
    report.check("most steering reversals a second", reversals, most=MOST_REVERSALS, shown=f"{reversals:.1f}")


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
    {part.__name__: part for part in (allrounder, league)}[sys.argv[1]](whole_report)
    whole_report.finish()
