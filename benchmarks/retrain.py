"""Retrains the shipped drivers and writes their cards; or, for ovals and dirt tracks, prints their table.

python -m benchmarks.retrain [NAME ...]     NAME: a shipped driver, any other track, road, oval or dirt
"""

import json
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import racer
from benchmarks.common import RACER, children_seconds, scratch, valid_laps
from benchmarks.report import Report, Table, processor
from racer.config.racing_recipes import UNSEEN_TRACKS
from racer.drivers.driver import DRIVER_FILE, shipped_folder
from sim_bridge.torcs.catalog import tracks

UNSEEN = list(UNSEEN_TRACKS)
CHAMPIONS = {
    "champion": "--car car1-trb1 --steps 8400000 --racecraft 0.5",
    "champion-ow1": "--car car1-ow1 --steps 6000000",
}
PRACTISED = [name for name, track in tracks().items() if track.category == "road" and name not in UNSEEN]
SLIPPERY = ["dirt-1", "dirt-5", "dirt-6", "mixed-1", "mixed-2"]  # or it takes good grip for granted
# By category, or by track.
STEPS = {"road": 600_000, "dirt": 200_000, "oval": 80_000, "dirt-2": 600_000}
SPECIAL = {
    "camera": "camera --track g-track-1 g-track-2 eroad --steps 400000",
    "spring": "--track spring --steps 1000000 --episode.margin 1.2 --episode.reward-terms.margin -4 "
    "--learner.huber-delta 1 --learner.crash-setback 5",
    "corkscrew-ow1": "--track corkscrew --car car1-ow1 --episode.damage-limit 0 --loop.trial-laps 1 "
    "--interface.control-period 0.06 --learner.gamma 0.99 --interface.shift-slip 0.23 --interface.traction-slip 0.25 "
    "--interface.steering-fade 100 --learner.smoothness 0.1 --episode.track-limit 1.8 --episode.margin 0.35 "
    "--steps 2500000",
    # Only the starting and the last weights are tried: over so many tracks, which trial crashes least is chance.
    "allrounder": f"any-track --track {' '.join(PRACTISED + SLIPPERY)} --loop.cars 60 --steps 800000 "
    "--loop.trial-every 100000000 --episode.margin 1.7 --episode.reward-terms.margin -7 --learner.smoothness 1",
}
# These go on from a first run, more carefully and with smaller steps. One fault voids a lap of spring's 22 km.
FIRST_STAGE = {
    "spring": "--track spring --steps 1500000",
    "allrounder": f"any-track --track {' '.join(PRACTISED)} --loop.cars 60 --steps 2000000 "
    "--loop.trial-every 100000000",
}
SECOND_STAGE = "--start-from runs/first --learner.rate 1.5e-3 --learner.actor-rate 5e-4 --noise.sigma 0.1 0.25"


def commands(name: str) -> list[str]:
    if name in CHAMPIONS:
        return [f"train race-any-track {CHAMPIONS[name]} --specialists road"]
    flags = SPECIAL.get(name) or f"--track {name} --steps {STEPS.get(name, STEPS[tracks()[name].category])}"
    if name in FIRST_STAGE:
        return [f"train {FIRST_STAGE[name]} --seed 0 --out runs/first", f"train {flags} {SECOND_STAGE} --seed 0"]
    return [f"train {flags} --seed 0"]


def races(name: str, source: racer.Driver) -> list[dict[str, Any]]:
    if name == "allrounder":
        return [
            result | {"noisy": noisy}
            for noisy in (False, True)
            for result in racer.evaluate(source, track=UNSEEN, noisy=noisy)
        ]
    if name in CHAMPIONS:
        return racer.evaluate(source, track=UNSEEN)
    return racer.evaluate(source, laps=1 if name == "corkscrew-ow1" else 5)


def publish(table: Table, name: str, run: Path, seconds: int) -> None:
    """Prints the run's races and, for a driver that is shipped, stores it with its card."""
    results = races(name, replace(racer.load(run), name=name))
    if name in (*SPECIAL, *CHAMPIONS) or tracks()[name].category == "road":
        (home := shipped_folder() / name).mkdir(exist_ok=True)
        shutil.copy(run / "best" / DRIVER_FILE, home)
        command = " && ".join(f"racer {line}" for line in commands(name))
        card = {"command": command, "seed": 0, "training_seconds": seconds}
        (home / "card.json").write_text(json.dumps(card | {"hardware": processor(), "races": results}, indent=1) + "\n")
    for result in results:
        ours, robot = result["best_lap"], result["robot_best_lap"]
        named_robot = robot and f"{robot:.3f} {result['robot']}"
        table.row(result["track"], seconds, ours, named_robot, ours and robot and ours / robot, valid_laps(result))


def retrain(table: Table, name: str) -> None:
    with scratch() as folder:
        began = children_seconds()
        *first, last = commands(name)
        for line in (*first, f"{last} --out {name}"):
            subprocess.run([*RACER, *shlex.split(line)], cwd=folder, check=True, capture_output=True)
        publish(table, name, folder / name, round(children_seconds() - began))


if __name__ == "__main__":
    report = Report()
    table = report.table("laps", ["Track", "Training (CPU s)", "Best lap", "Best robot", "Ratio", "Valid laps"])
    for wanted in sys.argv[1:] or ["road", "corkscrew-ow1", "allrounder", *CHAMPIONS, "camera"]:
        for each in [name for name, track in tracks().items() if track.category == wanted] or [wanted]:
            retrain(table, each)
    report.finish()
