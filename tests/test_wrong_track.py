"""A driver that has been given one track, on a server that runs another."""

import subprocess
import sys

import numpy as np
import pytest
from helpers import serving
from test_navigation import drive

import racer
from racer.cli import main
from racer.drivers.entrant import DriverEntrant
from racer.navigation.mapper import MAPPING_ANGLES


def pilot_for(driver, track):
    return DriverEntrant(racer.load(driver)).remote_pilot(track, "")


def test_an_exported_track_driver_says_so_and_finishes_undamaged(tmp_path):
    main(["export", "forza", "--out", str(tmp_path / "entry.py")])
    with serving("--track", "g-track-1", "--laps", 1) as (_, (port,)):
        done = subprocess.run(
            [sys.executable, "-I", tmp_path / "entry.py", f"port:{port}"], capture_output=True, text=True
        )
    assert done.returncode == 0 and done.stderr.count("The server runs another track than forza") == 1
    assert done.stdout.startswith("lap 1: ") and done.stdout.splitlines()[0].endswith("damage 0")


@pytest.mark.parametrize(
    "driver, track, noticed_within",
    [("g-track-1", "aalborg", 1), ("alpine-1", "wheel-2", 10), ("eroad", "dirt-4", 80)],  # metres from the grid
)
def test_a_track_driver_notices_at_once(driver, track, noticed_within, caplog):
    drive(pilot_for(driver, driver), track, metres=noticed_within, noisy=True)
    assert f"another track than {driver}" in caplog.text


@pytest.mark.slow
def test_a_track_driver_keeps_its_own_track_which_has_a_twin(caplog):
    states, _ = drive(pilot_for("eroad", "eroad"), "eroad", noisy=True)
    named = racer.evaluate("eroad", laps=1, robots=False)[0]
    assert not caplog.text and states.last_lap_time[-1] == pytest.approx(named["laps"][0]["time"], abs=0.001)


def test_a_champion_that_is_told_the_wrong_track_finds_the_right_one(caplog):
    states, names = drive(pilot_for("champion", "forza"), "aalborg", metres=50)
    assert names[0] == "forza" and set(np.array(names)[~states.counting_down]) == {"aalborg"}
    assert caplog.text.count("another track than forza") == 1


def test_a_driver_that_reads_no_range_finders_asks_for_rays_that_crash_no_server():
    assert pilot_for("e-track-1", "e-track-1").angles == MAPPING_ANGLES
    assert pilot_for("allrounder", "e-track-1").angles == racer.load("allrounder").interface.angles
