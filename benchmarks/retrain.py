"""Retrains the shipped drivers and writes their cards. The track drivers come with champion.

python -m benchmarks.retrain [NAME ...]
"""

import json
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import racer
from benchmarks.common import RACER, children_seconds, scratch
from benchmarks.report import processor
from racer.config.racing_recipes import UNSEEN_TRACKS
from racer.drivers.shipped import DRIVER_FILE, shipped_folder

ALLROUNDER_TRACKS = (
    "g-track-1 g-track-2 aalborg alpine-1 brondehach corkscrew e-track-1 e-track-4 e-track-6 eroad forza wheel-1 "
    "dirt-1 dirt-6 mixed-1 mixed-2 twisted-0 twisted-1 twisted-2 walled-0 walled-1"
)
ARGUMENTS = {
    "champion": "race-any-track --car car1-trb1 --steps 8400000 --racecraft 0.5 --specialists road dirt",
    "champion-ow1": "race-any-track --car car1-ow1 --steps 6000000 --specialists road dirt a-speedway",
    # Only the last weights are tried: over so many tracks, which trial crashes least is chance.
    "allrounder": f"any-track --track {ALLROUNDER_TRACKS} --torcs 1.3.7 1.3.4 --steps 3000000 --loop.cars 84 "
    "--loop.trial-every 3000000",
    "corkscrew-ow1": "--config examples/corkscrew-ow1.toml",
    "camera": "camera --track g-track-1 g-track-2 eroad --steps 400000",
}


def publish(name: str, run: Path, seconds: int) -> None:
    """Stores the run's driver, with a card that holds its command and its races."""
    driver = replace(racer.load(run), name=name)
    tracks = driver.tracks if driver.maps or name == "camera" else UNSEEN_TRACKS
    races = racer.evaluate(driver, track=tracks, laps=1 if name == "corkscrew-ow1" else 5)
    card = {"command": f"racer train {ARGUMENTS[name]}", "seed": driver.training["seed"], "training_seconds": seconds}
    (home := shipped_folder() / name).mkdir(exist_ok=True)
    shutil.copy(run / "best" / DRIVER_FILE, home)
    (home / "card.json").write_text(json.dumps(card | {"hardware": processor(), "races": races}, indent=1) + "\n")


def retrain(name: str) -> None:
    with scratch() as folder:
        began = children_seconds()
        subprocess.run([*RACER, "train", *shlex.split(ARGUMENTS[name]), "--out", folder], check=True)
        publish(name, folder, round(children_seconds() - began))


if __name__ == "__main__":
    for wanted in sys.argv[1:] or ARGUMENTS:
        retrain(wanted)
