"""Drivers in traffic, in TORCS's race engine and over UDP.

python -m benchmarks.racing unseen DRIVER [RACES]    its general network on six unseen tracks: alone, and from last
python -m benchmarks.racing noisy DRIVER             from last there, with noisy sensors
python -m benchmarks.racing roads DRIVER [RACES]     from last on every road track, on both versions of TORCS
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
from benchmarks.common import RACER, Targets, print_row, print_table, scratch, serving, valid_laps
from benchmarks.mouse_2017 import MOUSE_LAPS
from benchmarks.retrain import UNSEEN
from sim_bridge.torcs.catalog import tracks
from sim_bridge.torcs.install import VERSIONS

ROBOTS = ["berniw", "bt", "inferno", "lliaw", "olethros", "tita"]
OW1_ROBOTS = ["inferno", "lliaw", "olethros", "tita"]
MOUSE_CAR = "car1-trb1"
LEAGUE_CARS, LEAGUE_LAPS = 8, 3
Races = list[dict[str, Any]]


def from_last(driver: racer.Driver, track: str, races: int, **settings: Any) -> Races:
    robots, laps = (ROBOTS, 5) if driver.car == MOUSE_CAR else (OW1_ROBOTS, LEAGUE_LAPS)
    field = {"opponents": robots, "grid": len(robots) + 1}
    results = racer.evaluate(driver, track=track, laps=laps, races=races, robots=False, **field, **settings)
    assert all(len({car["car"] for car in race["standings"]}) == 1 for race in results), "the cars must be equal"
    print_row(track, *(", ".join(str(own[name]) for own in results) for name in ("position", "damage")))
    return results


def check_races(targets: Targets, name: str, results: Races, least_won: float) -> None:
    targets.check(f"{name}: share finished", statistics.fmean(own["finished"] for own in results), least=1)
    targets.check(f"{name}: share won", statistics.fmean(own["position"] == 1 for own in results), least=least_won)
    targets.check(f"{name}: median damage", statistics.median(own["damage"] for own in results), most=199)


def general_network(name: str) -> racer.Driver:
    driver = replace(racer.load(name), specialists={}, maps=())
    assert not set(UNSEEN) & set(driver.tracks), "it must not have trained on the tracks that test it"
    return driver


def five_laps(driver: racer.Driver | str, names: Sequence[str]) -> Races:
    """Prints each track's best valid lap, and adds its `ratio` to the built-in robots' to the result."""
    print_table(["Track", "Best valid lap", "Best robot", "Ratio", "Valid of 5", "Damage", "Reversals"])
    results = racer.evaluate(driver, track=names)
    for own in results:
        own["ratio"] = (own["best_lap"] or math.inf) / own["robot_best_lap"]
        figures = (own["best_lap"], own["robot_best_lap"], own["best_lap"] and own["ratio"], valid_laps(own))
        print_row(own["track"], *figures, own["damage"], f"{own['steering_reversals']:.1f}")
    return results


def alone(targets: Targets, driver: racer.Driver, names: Sequence[str], most: float) -> Races:
    results = five_laps(driver, names)
    targets.check(f"{driver.name}: worst ratio to the robots", max(own["ratio"] for own in results), most=most)
    return results


def unseen(targets: Targets, name: str, races: str = "5") -> None:
    driver = general_network(name)
    results = alone(targets, driver, UNSEEN, most=1)
    targets.check("share of valid laps", statistics.fmean(valid_laps(own) / 5 for own in results), least=0.9)
    targets.check("most steering reversals a second", max(own["steering_reversals"] for own in results), most=2)
    if driver.car == MOUSE_CAR:
        ratios = [(own["best_lap"] or math.inf) / MOUSE_LAPS[own["track"]] for own in results]
        targets.check("mean ratio to mouse_2017", statistics.fmean(ratios), most=1)
    print_table(["Track", "Places", "Damage"])
    results = [own for track in UNSEEN for own in from_last(driver, track, int(races))]
    check_races(targets, "from last", results, least_won=(26 if driver.car == MOUSE_CAR else 25) / 30)


def noisy(targets: Targets, name: str) -> None:
    print_table(["Track", "Places", "Damage"])
    results = [own for track in UNSEEN for own in from_last(general_network(name), track, 1, noisy=True)]
    results += racer.evaluate(general_network(name), track=UNSEEN, noisy=True, robots=False)
    targets.check("noisy: share finished", statistics.fmean(own["finished"] for own in results), least=1)


def roads(targets: Targets, name: str, races: str = "2") -> None:
    print_table(["Track", "Places", "Damage"])
    for torcs in VERSIONS:
        names = [track.name for track in tracks(torcs).values() if track.category == "road"]
        results = [own for track in names for own in from_last(racer.load(name), track, int(races), torcs=torcs)]
        check_races(targets, torcs, results, least_won=0.9)


def elsewhere(targets: Targets, name: str) -> None:
    for category, most in (("dirt", 1.0), ("oval", 1.01)):
        names = [track.name for track in tracks().values() if track.category == category]
        alone(targets, racer.load(name), names + ["narrow-200"] * (category == "dirt"), most)


def copies(targets: Targets) -> None:
    print_table(["Track", "Copies that finish", "Their damage"])
    others, cars = ["champion-ow1"] * (LEAGUE_CARS - 1), []
    for race in racer.evaluate("champion-ow1", track=UNSEEN, laps=LEAGUE_LAPS, opponents=others, robots=False):
        cars += (standings := race["standings"])
        finished = sum(car["outcome"] == "finished" for car in standings)
        print_row(race["track"], finished, ", ".join(str(car["damage"]) for car in standings))
    targets.check("copies: share finished", statistics.fmean(car["outcome"] == "finished" for car in cars), least=1)
    targets.check("copies: median damage", statistics.median(car["damage"] for car in cars), most=299)


def recipe(targets: Targets, seed: str = "1") -> None:
    with scratch() as folder:
        racer.train("race-any-track", minutes=30, seed=int(seed), out=folder)
        alone(targets, general_network(str(folder)), UNSEEN, most=1)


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
            check_races(targets, track, from_last(racer.load(folder), track, 10), least_won=0.9)


PARTS: tuple[Callable[..., None], ...] = (unseen, noisy, roads, elsewhere, copies, entry, recipe, preset)

if __name__ == "__main__":
    all_targets = Targets()
    name, *arguments = sys.argv[1:] or ["unseen", "champion"]
    {part.__name__: part for part in PARTS}[name](all_targets, *arguments)
    all_targets.exit()
