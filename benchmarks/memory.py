"""Memory of a training run, all processes together, and its lap times.

python -m benchmarks.memory [FLAGS OF racer train]      such as --minutes 30
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil

import racer
from benchmarks.common import RACER, family_memory, scratch, valid_laps
from benchmarks.report import Report
from racer.training.run_folder import RunFolder

if __name__ == "__main__":
    report, samples = Report(), []
    with scratch() as unnamed:
        folder = Path(sys.argv[sys.argv.index("--out") + 1]) if "--out" in sys.argv else unnamed
        began = time.monotonic()
        run = psutil.Popen(
            [*RACER, "train", "--out", str(folder), *sys.argv[1:]], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        while run.poll() is None:
            samples.append((time.monotonic() - began, family_memory(run)))
            time.sleep(0.2)
        if run.returncode:
            sys.exit(f"racer train {' '.join(sys.argv[1:])} failed. Run it alone to see why.")
        history, capacity = RunFolder(folder).history(), RunFolder(folder).config().replay.capacity
        result = racer.evaluate(folder)[0]
    seconds, megabytes = np.array(samples).T
    report.figure("steps", f"{history[-1]['steps']:,}")
    report.figure("best lap", result["best_lap"])
    report.figure("valid laps", valid_laps(result))
    report.check("peak MB", round(megabytes.max()), most=1000)
    filled = min((record["seconds"] for record in history if record["steps"] > capacity), default=np.inf)
    full_at = filled + 70  # and saved once
    if seconds[-1] - full_at > 300:
        early, *_, late = (np.median(part) for part in np.array_split(megabytes[seconds > full_at], 4))
        report.check(f"last / first quarter with a full buffer ({late:.0f} / {early:.0f} MB)", late / early, most=1.03)
    report.finish()
