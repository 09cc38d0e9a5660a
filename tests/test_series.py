"""Several races, side by side."""

import os
import signal

import pytest
from helpers import RACER, alive, background, family, until

import racer
from racer.drivers.entrant import DriverEntrant
from racer.racing import parallel
from racer.racing.entrants import entrant_of
from racer.racing.runner import RaceSettings
from racer.racing.series import series_of

PID_DRIVER = """import os, pathlib
(pathlib.Path(__file__).parent / f"{os.getpid()}.pid").touch()
def drive(state):
    return {"brake": 1}
"""


@pytest.mark.slow
def test_a_long_series_makes_no_pilot_before_its_race(monkeypatch):
    monkeypatch.setattr(DriverEntrant, "pilot", None)
    assert len(series_of(entrant_of("champion"), (), RaceSettings(1, noisy=True), ["champion"], races=1000)) == 1000


def test_races_use_every_core_and_give_the_same_results(monkeypatch, tmp_path):
    (tmp_path / "parked.py").write_text(PID_DRIVER)
    series = {"opponents": ["bt", tmp_path / "parked.py"], "laps": 1, "races": 3, "noisy": True, "robots": False}
    monkeypatch.setattr(parallel, "usable_cores", lambda: 3)
    side_by_side = racer.evaluate("champion", **series)
    processes = {file.stem for file in tmp_path.glob("*.pid")}
    assert len(processes) > 1 and str(os.getpid()) not in processes
    monkeypatch.setattr(parallel, "usable_cores", lambda: 1)
    assert racer.evaluate("champion", **series) == side_by_side and side_by_side[0] != side_by_side[1]


def test_a_failure_in_one_race_ends_them_all_with_its_message(monkeypatch, tmp_path):
    (tmp_path / "broken.py").write_text("def drive(state):\n    return 1 / 0\n")
    monkeypatch.setattr(parallel, "usable_cores", lambda: 2)
    before = set(family())
    with pytest.raises(racer.RacerError, match="ZeroDivisionError"):
        racer.evaluate(tmp_path / "broken.py", races=50, noisy=True, robots=False)
    assert set(family()) <= before


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_ended_series_leaves_nothing_behind(ending, tmp_path):
    command = [*RACER, "evaluate", "scripted", "--noisy", "--races", 100, "--laps", 1, "--no-robots", "--json"]
    with background(*command, env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        assert process.stdout.readline()
        children = until(
            lambda: [child for child in family(process.pid) if "torcs" in child.name()] and family(process.pid)
        )
        process.send_signal(ending)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    until(lambda: not any(map(alive, children)))
    assert process.returncode == (130 if ending == signal.SIGINT else -ending)
