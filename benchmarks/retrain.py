"""Retrains the shipped drivers and writes their cards; or, for ovals and dirt tracks, prints their table.

python -m benchmarks.retrain [NAME ...]     NAME: a shipped driver, any other track, road, oval or dirt
"""

import json
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import racer
from benchmarks.common import RACER, hardware, print_row, print_table, scratch
from racer.racing.driver import DRIVER_FILE, shipped_folder
from sim_bridge.torcs.catalog import tracks
from sim_bridge.torcs.race import ScrCar
from sim_bridge.torcs.survey import survey

UNSEEN = ["g-track-3", "e-track-3", "wheel-2", "street-1", "alpine-2", "ruudskogen"]
PRACTISED = (
    "aalborg alpine-1 brondehach corkscrew e-track-1 e-track-2 e-track-4 e-track-6 eroad forza g-track-2 wheel-1"
)
BUDGETS = {"oval": 80_000, "dirt": 300_000}  # steps; each takes under three minutes on two cores
SPECIAL = {
    "corkscrew-ow1": "--track corkscrew --car car1-ow1 --episode.damage-limit 0 --loop.trial-laps 1 "
    "--interface.control-period 0.06 --learner.gamma 0.99 --learner.n-step 4 --interface.shift-slip 0.23 "
    "--episode.crash-cost 0 --episode.steering-cost 0.4 --episode.track-limit 1.8 --learner.rate 0.004 "
    "--learner.actor-rate 0.0012 --noise.final 0.05 --steps 2200000",
    "allrounder": f"sensors --track {PRACTISED} --noisy --loop.cars 48 --loop.trial-laps 1 --steps 500000",
}
POLISHED = {"corkscrew-ow1": "--episode.damage-limit 0 --loop.trial-laps 1 --steps 4000000"}


def recipe(name: str) -> str:
    """Track drivers differ in their budget alone, which follows the length of the lap."""
    if name in SPECIAL:
        return f"train {SPECIAL[name]} --seed 0"
    track = tracks()[name]
    by_length = min(max(50 * survey(track, ScrCar("car1-trb1")).map.length, 150_000), 600_000)
    return f"train --track {name} --steps {int(round(BUDGETS.get(track.category, by_length), -4))} --seed 0"


def commands(name: str) -> list[str]:
    if name not in POLISHED:
        return [recipe(name)]
    return [f"{recipe(name)} --out runs/rough", f"train polish --start-from runs/rough {POLISHED[name]} --seed 0"]


def races(name: str, source: str) -> list[dict[str, Any]]:
    if name == "allrounder":
        return [
            result | {"noisy": noisy}
            for noisy in (False, True)
            for result in racer.evaluate(source, track=UNSEEN, laps=3, noisy=noisy)
        ]
    return racer.evaluate(source, laps=1 if name == "corkscrew-ow1" else 5)


def publish(name: str, run: Path, seconds: int) -> None:
    """Prints the run's races and, for a driver that is shipped, stores it with its card."""
    results = races(name, str(run))
    if name in SPECIAL or tracks()[name].category == "road":
        (home := shipped_folder() / name).mkdir(exist_ok=True)
        shutil.copy(run / "best" / DRIVER_FILE, home)
        command = " && ".join(f"racer {each}" for each in commands(name))
        card = {"command": command, "seed": 0, "training_seconds": seconds}
        (home / "card.json").write_text(json.dumps(card | {"hardware": hardware(), "races": results}, indent=1) + "\n")
    for result in results:
        ours, robot = result["best_lap"], result["robot_best_lap"]
        valid = sum(lap["valid"] for lap in result["laps"])
        rival = robot and f"{robot:.3f} {result['robot']}"
        print_row(result["track"], seconds, ours, rival, ours and robot and ours / robot, valid)


def retrain(name: str) -> None:
    with scratch() as folder:
        began = time.monotonic()
        *earlier, last = map(shlex.split, commands(name))
        for words in (*earlier, [*last, "--out", name]):
            subprocess.run([*RACER, *words], cwd=folder, check=True, capture_output=True)
        publish(name, folder / name, round(time.monotonic() - began))


if __name__ == "__main__":
    print_table(["Track", "Training (s)", "Best lap", "Best robot", "Ratio", "Valid laps"])
    for wanted in sys.argv[1:] or ["road", *SPECIAL]:
        for each in [name for name, track in tracks().items() if track.category == wanted] or [wanted]:
            retrain(each)
