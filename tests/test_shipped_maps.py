"""The stock maps that come with the package."""

import os
import runpy
import shutil

import numpy as np
import pytest
from helpers import run_racer, serving
from test_navigation import drive

from racer.cli import main
from racer.navigation.packed_maps import pack_maps, unpack_maps
from racer.navigation.shipped_maps import shipped_maps
from sim_bridge.torcs.catalog import find_track
from sim_bridge.torcs.install import PREFIX_VARIABLE
from sim_bridge.torcs.stock_maps import stock_maps


def without_torcs(empty_folder):
    return os.environ | {PREFIX_VARIABLE: str(empty_folder)}


def test_the_shipped_maps_are_those_of_todays_survey():
    """If they are not, run benchmarks/survey_stock.py."""
    surveyed = {track.name: track for track in stock_maps()}
    assert len(shipped_maps()) == 38
    for shipped in shipped_maps():
        assert abs(shipped.length - surveyed[shipped.name].length) < 1e-3, shipped.name
        np.testing.assert_allclose(shipped.samples, surveyed[shipped.name].samples, atol=1e-3, err_msg=shipped.name)


def test_packing_loses_nothing():
    maps = stock_maps()[:3]
    for before, after in zip(maps, unpack_maps(pack_maps(maps)), strict=True):
        assert (before.name, before.length) == (after.name, after.length)
        assert before.samples.tobytes() == after.samples.tobytes()


@pytest.mark.parametrize("words", [["champion"], ["champion", "--track", "forza"], ["eroad"]], ids=" ".join)
def test_an_export_is_the_same_file_on_a_computer_without_torcs(words, tmp_path):
    main(["export", *words, "--out", str(tmp_path / "here.py")])
    run_racer("export", *words, "--out", tmp_path / "there.py", env=without_torcs(tmp_path))
    assert (tmp_path / "here.py").read_bytes() == (tmp_path / "there.py").read_bytes()


def test_a_computer_without_torcs_refuses_to_export_without_a_map_that_was_asked_for(tmp_path):
    words = ["champion", "--track", find_track("generated-101").folder, "--out", tmp_path / "entry.py"]
    done = run_racer("export", *words, env=without_torcs(tmp_path), check=False)
    assert done.returncode and "cannot be measured" in done.stderr and not (tmp_path / "entry.py").exists()


def test_a_computer_without_torcs_recognises_a_servers_track(tmp_path):
    with serving("--track", "e-track-5", "--laps", 1) as (_, (port,)):
        done = run_racer("evaluate", "champion", "--connect", port, "--laps", 1, "--json", env=without_torcs(tmp_path))
    assert '"track": "e-track-5"' in done.stdout


@pytest.mark.parametrize("server, recognised", [("generated-101", "mine"), ("forza", "forza")])
def test_an_export_knows_a_track_of_ones_own_besides_the_stock_ones(server, recognised, tmp_path):
    (tmp_path / "mine").mkdir()
    shutil.copy(find_track("generated-101").file, tmp_path / "mine/mine.xml")
    main(["export", "champion", "--track", str(tmp_path / "mine"), "--out", str(tmp_path / "entry.py")])
    pilot = runpy.run_path(str(tmp_path / "entry.py"))["make_pilot"]()
    assert drive(pilot, server, metres=60).names[-1] == recognised
