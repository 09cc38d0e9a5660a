import numpy as np
import pytest

import racer
from sim_bridge.errors import RacerError
from sim_bridge.road.speed_limits import climb_and_dip
from sim_bridge.torcs.catalog import find_track
from sim_bridge.torcs.race import ScrCar
from sim_bridge.torcs.survey import survey


@pytest.mark.parametrize(("number", "length"), [(0, 3582), (4, 4973), (13, 2738)])
def test_a_number_always_gives_the_same_closed_circuit(number, length):
    track = find_track(f"Generated-{number}")
    road = survey(track, ScrCar("car1-trb1")).map  # which refuses one whose ends do not meet
    assert (track.reference, round(road.length)) == (f"generated-{number}", length)
    steps = np.diff(road.column("z"), append=road.column("z")[0])
    assert np.abs(steps).max() < 0.4 and np.ptp(road.column("z")) > 1 and np.ptp(road.column("wall_left")) > 0.3


def test_a_robot_laps_one():
    assert racer.evaluate("robot:bt", track="generated-14", laps=1, robots=False)[0]["finished"]


@pytest.mark.parametrize("name", ["generated-", "generated--1", "generated-01", "generated-1.5"])
def test_other_spellings_are_unknown(name):
    with pytest.raises(RacerError, match="Unknown track"):
        find_track(name)


def test_the_map_follows_a_wall_that_tapers_through_a_turn():
    road = survey(find_track("generated-4"), ScrCar("car1-trb1")).map
    tapers = np.abs(np.diff(road.column("wall_left")))[road.column("guarded_side")[1:] != 0]
    assert (tapers > 0.02).sum() > 50 and np.percentile(tapers, 99) < 0.3  # a metre in eight, at most


def test_each_kind_has_what_its_name_says_and_the_map_tells_it():
    names = ("generated-0", "narrow-0", "bumpy-0", "walled-0", "gravel-0")
    usual, narrow, bumpy, walled, gravel = (survey(find_track(name), ScrCar("car1-trb1")).map for name in names)
    assert 6 <= narrow.column("width")[0] <= 9.5 <= usual.column("width")[0]
    assert 0.01 < usual.column("kerb_left").max() <= 0.07 < bumpy.column("kerb_left").max() <= 0.14
    assert walled.column("wall_right").max() < 1 + 1.5 * 1.8
    assert gravel.column("roughness") == pytest.approx(0.025 / 2) and not usual.column("roughness").any()
    on_sand = np.isclose(usual.column("friction_left"), 0.6)
    assert on_sand.any() and usual.column("roughness_left")[on_sand] == pytest.approx(0.03 / 2)


def test_a_twisted_road_has_sharper_crests_than_a_bumpy_one_and_still_closes():
    twisted, bumpy = (survey(find_track(name), ScrCar("car1-trb1")).map for name in ("twisted-105", "bumpy-0"))
    sharper, blunter = (-climb_and_dip(own, own.distances)[1].min() for own in (twisted, bumpy))
    assert sharper > 1.5 * blunter
    assert abs(twisted.column("z")[0] - twisted.column("z")[-1]) < 0.3
