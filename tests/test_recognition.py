"""Weighing maps against the states that a real patched server has sent."""

import gzip
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from helpers import DATA
from test_eyes import mirrored_map

from racer.navigation.recognition import Recogniser
from racer.navigation.shipped_maps import shipped_maps
from sim_bridge.road.track_map import MAP_COLUMNS
from sim_bridge.scr.codec import decode_state
from sim_bridge.scr.telemetry import Telemetry

STOCK = {track.name: track for track in shipped_maps()}
RECORDINGS = {file.name.split("_")[0]: file for file in sorted(DATA.glob("scr/*.log.gz"))}
clean_and_noisy = pytest.mark.parametrize("noise", [0, 0.1])


@cache
def recording(track):
    lines = gzip.decompress(RECORDINGS[track].read_bytes()).splitlines()
    states = [decode_state(line) for line in lines if line.startswith(b"< (")]
    return [float(word) for word in lines[0].strip(b")").split()[2:]], np.array([state.data for state in states])


def states_of(track, noise=0.0):
    states = Telemetry(recording(track)[1].copy())
    states.ranges[:] *= np.random.default_rng(0).normal(1, noise, states.ranges.shape)
    return states


def choices(track, maps, states, **options):
    """Each change of mind: the map chosen, and the state."""
    recogniser, changes = Recogniser(maps, recording(track)[0], **options), []
    for state in map(Telemetry, states.data):
        recogniser.follow(state)
        if recogniser.best is not (changes[-1][0] if changes else None):
            changes.append((recogniser.best, state))
    return changes


def edited(track, name, change):
    samples = track.samples.copy()
    samples[:, MAP_COLUMNS.index(name)] += change
    return replace(track, samples=samples)


@clean_and_noisy
@pytest.mark.parametrize("track", RECORDINGS)
def test_a_stock_track_is_recognised_in_the_countdown_and_kept(track, noise):
    ((chosen, state),) = choices(track, shipped_maps(), states_of(track, noise))
    assert chosen.name == track and state.counting_down


@clean_and_noisy
@pytest.mark.parametrize("wider", [-0.8, 0.8])
def test_a_map_that_differs_only_in_width_is_never_taken(wider, noise):
    assert not choices("g-track-2", [edited(STOCK["g-track-2"], "width", wider)], states_of("g-track-2", noise))


def test_a_map_that_differs_only_in_length_is_dropped_at_the_line():
    true = STOCK["g-track-2"]
    (_, _), (chosen, state) = choices("g-track-2", [replace(true, length=true.length + 0.5)], states_of("g-track-2"))
    assert chosen is None and state.from_start < 1


@clean_and_noisy
def test_a_mirrored_map_is_dropped_before_its_first_bend(noise):
    (_, _), (chosen, state) = choices("g-track-2", [mirrored_map(STOCK["g-track-2"])], states_of("g-track-2", noise))
    assert chosen is None and state.from_start < 180


@clean_and_noisy
def test_a_map_that_has_fitted_through_a_bend_is_dropped_where_it_differs(noise):
    true = STOCK["g-track-2"]
    chicane = edited(true, "heading", np.interp(true.distances, [330, 350, 390, 410], [0, 0.2, -0.2, 0]))
    (_, _), (chosen, state) = choices("g-track-2", [chicane], states_of("g-track-2", noise))
    assert chosen is None and 220 < state.from_start < 335


def test_a_glitch_of_the_range_finders_costs_no_map():
    states = states_of("g-track-2")
    states.ranges[400:405] /= 3
    assert len(choices("g-track-2", [STOCK["g-track-2"]], states)) == 1


def test_a_server_that_sends_no_height_and_no_opponents_is_recognised():
    states = states_of("g-track-2")
    states.z[:] = states.opponents[:] = np.nan
    twin = replace(STOCK["g-track-2"], name="twin")
    assert [chosen.name for chosen, _ in choices("g-track-2", [STOCK["g-track-2"], twin], states)] == ["g-track-2"]


def test_a_surveyed_map_goes_before_a_sketch_of_the_same_track():
    true = STOCK["g-track-2"]
    ((chosen, _),) = choices("g-track-2", [replace(true.sketch(), name="sketch"), true], states_of("g-track-2"))
    assert chosen is true


def test_a_car_that_starts_far_from_the_line_recognises_the_track_there():
    true = STOCK["g-track-2"]
    far_behind = states_of("g-track-2")
    far_behind.from_start[0] -= 600
    ((chosen, state),) = choices("g-track-2", shipped_maps(), far_behind)[-1:]
    assert chosen is true and state.from_start < 10


@clean_and_noisy
def test_a_saved_sketch_is_kept_only_on_its_own_track(noise):
    own, states = replace(STOCK["g-track-2"].sketch(), name="sketch"), states_of("g-track-2", noise)
    assert [chosen for chosen, _ in choices("g-track-2", [own], states)] == [own]
    for other in (mirrored_map(own), replace(STOCK["e-track-1"].sketch(), name="sketch")):
        assert choices("g-track-2", [other], states)[-1][0] is None
