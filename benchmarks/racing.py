"""Drivers in traffic, in TORCS's race engine and over UDP.

python -m benchmarks.racing unseen DRIVER [RACES]    its general network on six unseen tracks: alone, and from last
python -m benchmarks.racing noisy DRIVER             from last there, with noisy sensors
python -m benchmarks.racing laps DRIVER              with its specialists, alone on every road track
python -m benchmarks.racing roads DRIVER [RACES]     the same from last, on both versions of TORCS
python -m benchmarks.racing elsewhere DRIVER         alone on dirt, on a narrow road and on the ovals
python -m benchmarks.racing copies                   eight copies of champion-ow1
python -m benchmarks.racing entry                    the exported champion-ow1, told nothing
python -m benchmarks.racing recipe [SEED]            thirty minutes of the preset race-any-track
python -m benchmarks.racing preset                   ten minutes of the preset race, on two tracks
"""

import math
import re
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import racer
from benchmarks.common import MOST_REVERSALS, RACER, scratch, serving, valid_laps
from benchmarks.mouse_2017 import MOUSE_LAPS, TUNED_LAPS
from benchmarks.report import Report
from racer.config.racing_recipes import UNSEEN_TRACKS
from sim_bridge.torcs.catalog import tracks
from sim_bridge.torcs.install import STOCK, VERSIONS

ROBOTS = ["berniw", "bt", "inferno", "lliaw", "olethros", "tita"]
OW1_ROBOTS = ["inferno", "lliaw", "olethros", "tita"]
MOUSE_CAR = "car1-trb1"
LEAGUE_CARS, LEAGUE_LAPS = 8, 3
Races = list[dict[str, Any]]


def of_category(category: str, torcs: str = STOCK) -> list[str]:
    return [track.name for track in tracks(torcs).values() if track.category == category]


def from_last(driver: racer.Driver, track: str, races: int, **settings: Any) -> Races:
    robots, laps = (ROBOTS, 5) if driver.car == MOUSE_CAR else (OW1_ROBOTS, LEAGUE_LAPS)
    field = {"opponents": robots, "grid": len(robots) + 1}
    results = racer.evaluate(driver, track=track, laps=laps, races=races, robots=False, **field, **settings)
    assert all(len({car["car"] for car in race["standings"]}) == 1 for race in results), "the cars must be equal"
    return results


def series(report: Report, name: str, driver: racer.Driver, names: Sequence[str], races: int, **settings: Any) -> Races:
    """From last on each of these tracks."""
    table, results = report.table(name, ["Track", "Places", "Damage"]), []
    for track in names:
        results += (own := from_last(driver, track, races, **settings))
        table.row(track, *(", ".join(str(race[figure]) for race in own) for figure in ("position", "damage")))
    return results


def check_share(report: Report, name: str, outcomes: Sequence[bool], least: float) -> None:
    report.check(name, statistics.fmean(outcomes), least=least, shown=f"{sum(outcomes)} of {len(outcomes)}")


def check_races(report: Report, name: str, results: Races, least_won: float) -> None:
    check_share(report, f"{name}: finished", [own["finished"] for own in results], least=1)
    check_share(report, f"{name}: won", [own["position"] == 1 for own in results], least=least_won)
    report.check(f"{name}: median damage", round(statistics.median(own["damage"] for own in results)), most=199)


def general_network(name: str) -> racer.Driver:
    driver = replace(racer.load(name), specialists={}, maps=())
    assert not set(UNSEEN_TRACKS) & set(driver.tracks), "it must not have trained on the tracks that test it"
    return driver


def five_laps(
    report: Report, name: str, driver: racer.Driver | str, names: Sequence[str], with_mouse: bool = False
) -> Races:
    """Each track's best valid lap. Its `ratio` to the built-in robots' is added to the result."""
    mouse_headings = ["mouse_2017", "The same, tuned"] if with_mouse else []
    headings = ["Track", "Best valid lap", *mouse_headings, "Best built-in robot", "Ratio to that"]
    table = report.table(name, [*headings, "Valid of 5", "Damage"])
    results = racer.evaluate(driver, track=names)
    for own in results:
        track, own["ratio"] = own["track"], (own["best_lap"] or math.inf) / (own["robot_best_lap"] or math.nan)
        mouse = (MOUSE_LAPS.get(track), TUNED_LAPS.get(track)) if with_mouse else ()
        table.row(track, own["best_lap"], *mouse, own["robot_best_lap"], own["ratio"], valid_laps(own), own["damage"])
    return results


def alone(report: Report, name: str, driver: racer.Driver, names: Sequence[str], most: float) -> Races:
    results = five_laps(report, name, driver, names, driver.car == MOUSE_CAR and names[0] in MOUSE_LAPS)
    ratios = [own["ratio"] for own in results]
    report.figure(f"{name}: mean ratio to the robots", statistics.fmean(ratios))
    report.check(f"{name}: worst ratio to the robots", max(ratios), most=most)
    reversals = max(own["steering_reversals"] for own in results)
    report.check(f"{name}: most steering reversals a second", reversals, most=MOST_REVERSALS, shown=f"{reversals:.1f}")
    return results


def ratios_to(laps: dict[str, float], results: Races) -> list[float]:
    return [(own["best_lap"] or math.inf) / laps[own["track"]] for own in results if own["track"] in laps]


def check_valid_laps(report: Report, results: Races) -> None:
    check_share(report, "valid laps", [lap < valid_laps(own) for own in results for lap in range(5)], least=0.9)


def unseen(report: Report, name: str, races: str = "5") -> None:
    driver = general_network(name)
    results = alone(report, "alone", driver, UNSEEN_TRACKS, most=1)
    check_valid_laps(report, results)
    if driver.car == MOUSE_CAR:
        report.check("mean ratio to mouse_2017", statistics.fmean(ratios_to(MOUSE_LAPS, results)), most=1)
    results = series(report, "from last", driver, UNSEEN_TRACKS, int(races))
    check_races(report, "from last", results, least_won=(26 if driver.car == MOUSE_CAR else 25) / 30)


def noisy(report: Report, name: str) -> None:
    results = series(report, "from last", general_network(name), UNSEEN_TRACKS, 1, noisy=True)
    results += racer.evaluate(general_network(name), track=UNSEEN_TRACKS, noisy=True, robots=False)
    check_share(report, "finished", [own["finished"] for own in results], least=1)


def laps(report: Report, name: str) -> None:
    driver = racer.load(name)
    results = alone(report, "alone", driver, of_category("road"), most=1)
    check_valid_laps(report, results)
    if driver.car == MOUSE_CAR:
        report.check("mean ratio to mouse_2017", statistics.fmean(ratios_to(MOUSE_LAPS, results)), most=0.96)
        report.figure("most time off the road", f"{max(own['off_road_share'] for own in results):.0%}")
        check_share(report, "tuned laps beaten", [ratio < 1 for ratio in ratios_to(TUNED_LAPS, results)], least=1)


def roads(report: Report, name: str, races: str = "1") -> None:
    for torcs in VERSIONS:
        results = series(report, torcs, racer.load(name), of_category("road", torcs), int(races), torcs=torcs)
        check_races(report, torcs, results, least_won=0.9)


def elsewhere(report: Report, name: str) -> None:
    alone(report, "dirt", racer.load(name), [*of_category("dirt"), "narrow-200"], most=1)
    alone(report, "ovals", racer.load(name), of_category("oval"), most=1.01)


def copies(report: Report) -> None:
    table = report.table("copies", ["Track", "Copies that finish", "Their damage"])
    others, cars = ["champion-ow1"] * (LEAGUE_CARS - 1), []
    for race in racer.evaluate("champion-ow1", track=UNSEEN_TRACKS, laps=LEAGUE_LAPS, opponents=others, robots=False):
        cars += (standings := race["standings"])
        finished = sum(car["outcome"] == "finished" for car in standings)
        table.row(race["track"], finished, ", ".join(str(car["damage"]) for car in standings))
    check_share(report, "finished", [car["outcome"] == "finished" for car in cars], least=1)
    report.check("median damage", round(statistics.median(car["damage"] for car in cars)), most=299)


def recipe(report: Report, seed: str = "1") -> None:
    with scratch() as folder:
        racer.train("race-any-track", minutes=30, seed=int(seed), out=folder)
        alone(report, "alone", general_network(str(folder)), UNSEEN_TRACKS, most=1)


def entry(report: Report) -> None:
    table = report.table("laps", ["Track", "Best lap of the export", "With the track named", "Replies missed"])
    with scratch() as folder:
        subprocess.run([*RACER, "export", "champion-ow1", "--out", file := folder / "entry.py"], check=True)
        for track, most in (dict.fromkeys(UNSEEN_TRACKS, 1.005) | {"generated-500": 1.05}).items():
            local = racer.evaluate("champion-ow1", track=track, laps=3, robots=False)[0]
            with serving("--track", track, "--car", "car1-ow1", "--laps", "3", "--timeout-ms", "10") as (server, port):
                subprocess.run([sys.executable, "-I", file, "--port", str(port)], check=True)
                standings, notes = server.communicate()
            times = [float(time) for time in re.findall(r"lap in ([\d.]+)", notes)]
            best, timeouts = min(lap["time"] for lap in local["laps"]), int(re.findall(r"(\d+) timeouts", standings)[0])
            table.row(track, min(times[1:]), best, timeouts)
            report.check(f"{track}: ratio to the local lap", min(times[1:]) / best, most=most)
            report.check(f"{track}: share of the replies missed", timeouts * 0.021 / sum(times), most=0.001)


def preset(report: Report) -> None:
    for track in ("g-track-1", "corkscrew"):
        with scratch() as folder:
            racer.train("race", track=track, minutes=10, out=folder)
            check_races(report, track, series(report, track, racer.load(folder), [track], 10), least_won=0.9)


PARTS: tuple[Callable[..., None], ...] = (unseen, noisy, laps, roads, elsewhere, copies, entry, recipe, preset)

if __name__ == "__main__":
    whole_report = Report()
    name, *arguments = sys.argv[1:] or ["unseen", "champion"]
    {part.__name__: part for part in PARTS}[name](whole_report, *arguments)
    whole_report.finish()
