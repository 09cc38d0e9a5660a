"""Missed replies against a server with the patched TORCS's 10 ms timeout, as the server counts them."""

import re

import racer
from benchmarks.common import serving
from benchmarks.report import Report

if __name__ == "__main__":
    report, local = Report(), racer.evaluate("g-track-1", laps=10, robots=False)[0]
    with serving("--timeout-ms", "10", "--laps", "10") as (server, port):
        remote = racer.evaluate("g-track-1", connect=str(port), laps=11)[0]  # drives until the server ends the race
        timeouts = int(re.findall(r"(\d+) timeouts", server.communicate()[0])[0])
    report.check(f"share of {remote['ticks']:,} replies missed", timeouts / remote["ticks"], most=0.001)
    report.check(
        f"best lap, {remote['best_lap']} remote against {local['best_lap']} local",
        abs(remote["best_lap"] / local["best_lap"] - 1),
        most=0.005,
    )
    report.finish()
