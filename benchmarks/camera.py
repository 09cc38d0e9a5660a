"""Learning from the camera.

python -m benchmarks.camera steps            steps a second on one core, against the release that drew over UDP
python -m benchmarks.camera shipped          the driver `camera`, on its own tracks and on two that it never saw
python -m benchmarks.camera preset [SEED]    fifteen minutes of the preset camera on g-track-1
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import racer
from benchmarks.common import scratch, valid_laps
from benchmarks.racing import five_laps
from benchmarks.report import Report
from racer.training.layers import build_config

ROOT = Path(__file__).parents[1]
RELEASE = "d8d031e"
NEVER_SEEN = ("g-track-3", "wheel-2")
# It runs in either tree. Each car follows the road, so that all parts of the track are drawn.
STEPPING = """
import json, sys, time, gymnasium, numpy as np, sim_bridge
cars, settings = int(sys.argv[1]), json.loads(sys.argv[2])
env = gymnasium.make_vec("sim_bridge/Torcs-v0", cars, observation=["camera", "motion"], **settings)
env.reset(seed=0)
for step in range(-10, 1000 // cars):
    began, state = time.perf_counter() if step <= 0 else began, env.telemetry
    env.step(np.column_stack([4 * state.angle - state.track_pos, (80 - state.speed_x) / 20]).clip(-1, 1))
print(1000 // cars * cars / (time.perf_counter() - began))
env.close()
"""


def _steps_a_second(tree: Path, cars: int, **settings: Any) -> float:
    core = str(min(os.sched_getaffinity(0)))
    command = ["taskset", "-c", core, sys.executable, "-c", STEPPING, str(cars), json.dumps(settings)]
    return float(subprocess.check_output(command, cwd=tree))


def steps(report: Report) -> None:
    camera = build_config("camera").interface.camera
    viewpoint = {f"camera_{name}": value for name, value in vars(camera).items()}
    with scratch() as old:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=old, check=True)
        subprocess.run([sys.executable, "setup.py", "build_ext", "--inplace"], cwd=old, check=True, capture_output=True)
        before = _steps_a_second(old, 1)
    same = _steps_a_second(ROOT, 20, random_starts=1.0)
    of_the_preset = _steps_a_second(ROOT, 20, random_starts=1.0, **viewpoint)
    report.figure("steps a second of one car over UDP, in the release", round(before))
    report.figure("steps a second with the default viewpoint", round(same))
    report.figure("steps a second with the preset's viewpoint", round(of_the_preset))
    report.check("the same picture, as a multiple of the release's rate", same / before, least=3)
    report.check("the preset's picture, as a multiple of the release's rate", of_the_preset / before, least=3)


def shipped(report: Report) -> None:
    driver = racer.load("camera")
    assert driver.interface.observation == ("camera", "instruments") and not set(NEVER_SEEN) & set(driver.tracks)
    both = five_laps(report, "laps", "camera", [*driver.tracks, *NEVER_SEEN])
    results = both[: len(driver.tracks)]
    report.check("worst ratio to the robots", max(own["ratio"] for own in results), most=1.05)
    report.check("most steering reversals a second", max(own["steering_reversals"] for own in results), most=2)


def preset(report: Report, seed: str = "0") -> None:
    with scratch() as folder:
        racer.train("camera", track="g-track-1", minutes=15, seed=int(seed), device="cpu", out=folder)
        (result,) = five_laps(report, "laps", str(folder), ["g-track-1"])
        report.check("valid laps", valid_laps(result), least=5)
        report.figure("best lap", result["best_lap"])


PARTS: tuple[Callable[..., None], ...] = (steps, shipped, preset)

if __name__ == "__main__":
    whole_report = Report()
    name, *arguments = sys.argv[1:] or ["steps"]
    {part.__name__: part for part in PARTS}[name](whole_report, *arguments)
    whole_report.finish()
