"""Drivers in traffic, in TORCS's race engine and over UDP.

python -m benchmarks.racing champion [RACES]     from last, on the tracks that it has never seen
python -m benchmarks.racing ow1 [RACES]          the same for champion-ow1, and eight copies of it
python -m benchmarks.racing entry                the exported champion-ow1, told nothing
python -m benchmarks.racing preset               ten minutes of the preset race, on two tracks
"""

import re
import statistics
import subprocess
import sys
from typing import Any

import racer
from benchmarks.common import RACER, Targets, print_row, print_table, scratch, serving, valid_laps
from benchmarks.retrain import UNSEEN

ROBOTS = ["berniw", "bt", "inferno", "lliaw", "olethros", "tita"]
OW1_ROBOTS = ["inferno", "lliaw", "olethros", "tita"]
LEAGUE_CARS, LEAGUE_LAPS = 8, 3
Races = list[dict[str, Any]]


def from_last(
    driver: Any, track: str, races: int, robots: list[str] = ROBOTS, laps: int = 5, noisy: bool = False
) -> Races:
    field = {"opponents": robots, "grid": len(robots) + 1}
    results = racer.evaluate(driver, track=track, laps=laps, races=races, noisy=noisy, robots=False, **field)
    assert all(len({car["car"] for car in race["standings"]}) == 1 for race in results), "the cars must be equal"
    print_row(
        track + " (noisy)" * noisy, *(", ".join(str(own[name]) for own in results) for name in ("position", "damage"))
    )
    return results


def check_races(targets: Targets, name: str, results: Races) -> None:
    targets.check(f"{name}: share finished", statistics.fmean(own["finished"] for own in results), least=1)
    targets.check(f"{name}: share won", statistics.fmean(own["position"] == 1 for own in results), least=0.8)
    targets.check(f"{name}: median damage", statistics.median(own["damage"] for own in results), most=199)


def champion(targets: Targets, races: str = "5") -> None:
    print_table(["Track", "Places", "Damage"])
    check_races(targets, "from last", [own for track in UNSEEN for own in from_last("champion", track, int(races))])
    noisy = [own for track in UNSEEN for own in from_last("champion", track, 1, noisy=True)]
    noisy += racer.evaluate("champion", track=UNSEEN, noisy=True, robots=False)
    targets.check("noisy: share finished", statistics.fmean(own["finished"] for own in noisy), least=1)
    alone = racer.evaluate("champion", track=UNSEEN)
    ratios = [(own["best_lap"] or float("inf")) / own["robot_best_lap"] for own in alone]
    print_row("alone", ", ".join(f"{ratio:.3f}" for ratio in ratios), ", ".join(str(own["damage"]) for own in alone))
    targets.check("alone: mean ratio to the robots", statistics.fmean(ratios), most=0.97)
    targets.check("alone: share of valid laps", statistics.fmean(valid_laps(own) / 5 for own in alone), least=0.8)


def ow1(targets: Targets, races: str = "3") -> None:
    print_table(["Track", "Places", "Damage"])
    results = [own for track in UNSEEN for own in from_last("champion-ow1", track, int(races), OW1_ROBOTS, LEAGUE_LAPS)]
    targets.check("from last: share won", statistics.fmean(own["position"] == 1 for own in results), least=2 / 3)
    print_table(["Track", "Copies that finish", "Their damage"])
    copies, cars = ["champion-ow1"] * (LEAGUE_CARS - 1), []
    for track in UNSEEN:
        (race,) = racer.evaluate("champion-ow1", track=track, laps=LEAGUE_LAPS, opponents=copies, robots=False)
        cars += (standings := race["standings"])
        finished = sum(car["outcome"] == "finished" for car in standings)
        print_row(track, finished, ", ".join(str(car["damage"]) for car in standings))
    targets.check("copies: share finished", statistics.fmean(car["outcome"] == "finished" for car in cars), least=1)
    targets.check("copies: median damage", statistics.median(car["damage"] for car in cars), most=999)


def entry(targets: Targets) -> None:
    with scratch() as folder:
        subprocess.run([*RACER, "export", "champion-ow1", "--out", file := folder / "entry.py"], check=True)
        for track, most in (dict.fromkeys(UNSEEN, 1.005) | {"generated-500": 1.05}).items():
            local = racer.evaluate("champion-ow1", track=track, laps=3, robots=False)[0]
            with serving("--track", track, "--car", "car1-ow1", "--laps", "3", "--timeout-ms", "10") as (server, port):
                subprocess.run([sys.executable, "-I", file, "--port", str(port)], check=True)
                table, notes = server.communicate()
            laps = [float(time) for time in re.findall(r"lap in ([\d.]+)", notes)]
            best = min(lap["time"] for lap in local["laps"])
            targets.check(f"{track}: laps {laps} against {best} local", min(laps[1:]) / best, most=most)
            timeouts = int(re.findall(r"(\d+) timeouts", table)[0])
            targets.check(f"{track}: {timeouts} replies missed, as a share", timeouts * 0.021 / sum(laps), most=0.001)


def preset(targets: Targets) -> None:
    print_table(["Track", "Places", "Damage"])
    for track in ("g-track-1", "corkscrew"):
        with scratch() as folder:
            racer.train("race", track=track, minutes=10, out=folder)
            check_races(targets, track, from_last(folder, track, 10))


if __name__ == "__main__":
    all_targets = Targets()
    part, *arguments = sys.argv[1:] or ["champion"]
    {"champion": champion, "ow1": ow1, "entry": entry, "preset": preset}[part](all_targets, *arguments)
    all_targets.exit()
