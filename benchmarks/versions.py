"""The released drivers on TORCS 1.3.7 and on our stand-in for 1.3.4, beside their laps on the real 1.3.4.

python -m benchmarks.versions
"""

import racer
from benchmarks.report import Report

TOLERANCE = 0.25  # seconds
# The driver, its track, the lap, and that lap's seconds on wtorcs.exe.
ON_WINDOWS = (("corkscrew-ow1", "corkscrew", 1, 63.494), ("g-track-1", "g-track-1", 3, 36.23))
# The second lap of each track's own driver, on the SCR-patched 1.3.4 built on Linux.
ON_LINUX = {
    "aalborg": 65.772,
    "corkscrew": 76.400,
    "e-track-4": 98.586,
    "e-track-6": 77.560,
    "forza": 84.384,
    "g-track-2": 48.088,
    "ruudskogen": 56.742,
    "street-1": 71.630,
    "wheel-2": 102.642,
}


def main() -> None:
    report = Report()
    table = report.table("laps", ["Driver", "Lap", "1.3.7", "`--torcs 1.3.4`", "Real 1.3.4"])
    gaps = {}
    for driver, track, lap, real in (*ON_WINDOWS, *((name, name, 2, real) for name, real in ON_LINUX.items())):
        races = racer.evaluate(driver, track=track, laps=lap, robots=False, torcs=("1.3.7", "1.3.4"))
        newer, older = (race["laps"][-1]["time"] for race in races)
        table.row(driver, lap, newer, older, real)
        gaps[f"{driver}, lap {lap}, seconds from the real 1.3.4"] = abs(older - real)
    for name, gap in gaps.items():
        report.check(name, gap, most=TOLERANCE)
    report.finish()


if __name__ == "__main__":
    main()
