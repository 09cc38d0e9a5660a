"""Both exported champions, told nothing, on every stock track: on both versions of TORCS, clean and noisy.

Each races a lap, and so does the same driver with the track named. Then it starts on a mirrored copy of the track. The
exported file's own pilot and client drive, against a server that sends only what a patched TORCS does.

    python -m benchmarks.recognition --jobs 0
    python -m benchmarks.recognition --tracks eroad dirt-4 --drivers champion --torcs 1.3.4 --sensors noisy
"""

import hashlib
import json
import logging
import re
import runpy
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import tyro

import racer
from benchmarks.common import scratch
from benchmarks.report import Report
from racer.navigation.shipped_maps import shipped_maps
from racer.outputs.export.standalone import write_standalone
from racer.resources import usable_cores
from sim_bridge.torcs.catalog import Track, find_track, tracks
from sim_bridge.torcs.race import Race, ScrCar
from sim_bridge.torcs.server import LOOPBACK, Server
from sim_bridge.torcs.survey import survey

RECOGNISED_WITHIN = 300.0  # metres after the line
LONGEST_RACE = 1.005  # times the race with the track named
LONGEST_TICK = 5.0  # ms of processor time; half of the server's reply window
MIRRORED_RACE = 800.0  # metres, by which every stock track has had a bend
PATIENCE = 60.0  # seconds
SEED = 0


@dataclass(frozen=True)
class Options:
    drivers: tuple[str, ...] = ("champion", "champion-ow1")
    torcs: tuple[str, ...] = ("1.3.7", "1.3.4")
    """Versions, or the folder of a TORCS. Only a real 1.3.4 has that version's e-track-2, which must be mapped."""
    tracks: tuple[str, ...] = ()
    """By default all."""
    sensors: tuple[Literal["clean", "noisy"], ...] = ("clean", "noisy")
    laps: int = 1
    """One is the strictest, since any time is lost at the start."""
    jobs: int = 1
    """0 uses every core."""
    results: Path = Path("runs/recognition.jsonl")
    """A case that is in this file, with the same exported driver, is not raced again."""


class Case(NamedTuple):
    driver: str
    torcs: str
    track: str
    sensors: str
    laps: int


class Untold(NamedTuple):
    """A race of an exported driver."""

    time: float | None
    choices: list[tuple[str, float]]  # each stock map taken, or "" for one dropped, with the metres after the line
    has_mapped: bool
    longest_tick: float  # ms


@cache
def _program(file: Path) -> dict[str, Any]:
    return runpy.run_path(str(file))


def _race_untold(file: Path, track: Track, case: Case, metres: float = np.inf) -> Untold:
    program, car = _program(file), ScrCar(racer.load(case.driver).car)
    race = Race(track, (car,), case.laps, noise_seed=SEED if case.sensors == "noisy" else None)
    pilot, length = program["make_pilot"](), survey(track, car).map.length
    choices, longest_tick = [("", -np.inf)], 0.0
    with closing(Server(race, public=(LOOPBACK, 0))) as server, program["undisturbed"]():
        client = program["ScrClient"]((LOOPBACK, server.ports[0]), pilot.angles, patience=PATIENCE)
        with closing(client):
            client.connect(PATIENCE)
            grid = None
            while (state := client.receive()) is not None:
                grid = grid or float(state.from_start) - length
                if state.raced > metres:
                    return Untold(None, choices[1:], False, longest_tick)
                began = time.thread_time()
                controls = pilot(state)
                longest_tick = max(longest_tick, 1000 * (time.thread_time() - began))
                client.send(controls)
                if pilot.recognised_track != choices[-1][0]:
                    choices.append((pilot.recognised_track, grid + float(state.raced)))
        server.process.wait(None)
        (result,) = server.results()
    return Untold(result.time if result.finished else None, choices[1:], bool(pilot.own_map), longest_tick)


def _mirrored(track: Track, folder: Path) -> Track:
    """Every bend goes the other way. The hills, the banking and the verges stay."""
    other_way = {b'"lft"': b'"rgt"', b'"rgt"': b'"lft"'}
    text = re.sub(b"|".join(other_way), lambda found: other_way[found[0]], track.file.read_bytes())
    (folder := folder / "mirrored").mkdir()
    (folder / "mirrored.xml").write_bytes(text)
    return find_track(str(folder), track.torcs)


def run_case(case: Case, file: Path) -> dict[str, Any]:
    logging.disable(logging.WARNING)  # a copy of a stock track is proofread, and many have misspellings
    track = find_track(case.track, case.torcs)
    settings = {"track": case.track, "torcs": case.torcs, "laps": case.laps, "noisy": case.sensors == "noisy"}
    (named,) = racer.evaluate(case.driver, seed=SEED, robots=False, **settings)
    untold = _race_untold(file, track, case)
    with scratch() as folder:
        mirrored = _race_untold(file, _mirrored(track, folder), case, MIRRORED_RACE)
    length = survey(track, ScrCar(racer.load(case.driver).car)).map.length
    is_shipped = any(own.name == track.name and abs(own.length - length) < 1 for own in shipped_maps())
    last, since = untold.choices[-1] if untold.choices else ("", -np.inf)
    named_time = sum(lap["time"] for lap in named["laps"]) if len(named["laps"]) == case.laps else None
    return {
        "right": last == track.name if is_shipped else untold.has_mapped and not last,
        "since": since if is_shipped else None,
        "named": named_time,
        "untold": untold.time,
        "ratio": (untold.time or np.inf) / named_time if is_shipped and named_time else None,
        "mirror kept": bool(mirrored.choices and mirrored.choices[-1][0]),
        "mirror dropped at": mirrored.choices[-1][1] if mirrored.choices else None,
        "longest tick": max(untold.longest_tick, mirrored.longest_tick),
    }


def _cases(options: Options) -> Iterator[Case]:
    for torcs in options.torcs:
        names = [name for name in tracks(torcs) if name in options.tracks or not options.tracks]
        for track, driver, sensors in product(names, options.drivers, options.sensors):
            yield Case(driver, torcs, track, sensors, options.laps)


def _results(options: Options, folder: Path) -> Iterator[tuple[Case, dict[str, Any]]]:
    files = {driver: folder / f"{number}.py" for number, driver in enumerate(options.drivers)}
    for driver, file in files.items():
        write_standalone(racer.load(driver), "", file)
    digests = {driver: hashlib.sha256(file.read_bytes()).hexdigest()[:16] for driver, file in files.items()}
    keys = {case: " ".join(map(str, (*case, digests[case.driver]))) for case in _cases(options)}
    options.results.parent.mkdir(parents=True, exist_ok=True)
    options.results.touch()
    done = dict(map(json.loads, options.results.read_text().splitlines()))
    with ProcessPoolExecutor(options.jobs or usable_cores(), get_context("spawn")) as pool:
        jobs = {case: pool.submit(run_case, case, files[case.driver]) for case, key in keys.items() if key not in done}
        try:
            for case, key in keys.items():
                if case in jobs:
                    done[key] = jobs[case].result()
                    with options.results.open("a") as kept:
                        print(json.dumps([key, done[key]]), file=kept)
                yield case, done[key]
        finally:
            pool.shutdown(cancel_futures=True)


def main(options: Options) -> None:
    if strangers := set(options.tracks) - {name for torcs in options.torcs for name in tracks(torcs)}:
        raise SystemExit(f"There is no track {', '.join(sorted(strangers))} in {' or '.join(options.torcs)}.")
    columns = ("right", "since", "named", "untold", "ratio", "mirror dropped at", "longest tick")
    report = Report()
    table = report.table("races", ["driver", "TORCS", "track", "sensors", *columns])
    rows = []
    with scratch() as folder:
        for case, row in _results(options, folder):
            table.row(*case[:4], *(row[name] for name in columns))
            rows.append(row)

    def largest(name: str) -> float:
        return max((row[name] for row in rows if row[name] is not None), default=0)

    report.figure("races", len(rows))
    report.check("races that ended with the wrong map", sum(not row["right"] for row in rows), most=0)
    report.check("metres after the line from which the right map was kept", largest("since"), most=RECOGNISED_WITHIN)
    report.check("mirrored copies kept", sum(row["mirror kept"] for row in rows), most=0)
    report.check("races not finished", sum(row["untold"] is None for row in rows), most=0)
    report.check("longest race, against the same with the track named", largest("ratio"), most=LONGEST_RACE)
    report.check("longest tick in ms", largest("longest tick"), most=LONGEST_TICK)
    report.finish()


if __name__ == "__main__":
    main(tyro.cli(Options, description=__doc__))
