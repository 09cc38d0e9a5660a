"""A track that nobody names."""

import re
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from helpers import serving
from test_eyes import mirrored_map

import racer
from racer.cli import main
from racer.drivers.entrant import DriverEntrant
from racer.navigation.mapper import MAPPING_ANGLES
from racer.navigation.recognition import Recogniser
from racer.navigation.shipped_maps import shipped_maps
from racer.outputs.export.standalone_arguments import parse_arguments
from racer.piloting.assembly import LearnedPilot
from racer.racing.other_pilots import PilotWrapper
from sim_bridge.road.track_map import MAP_COLUMNS
from sim_bridge.scr.client import ScrClient
from sim_bridge.scr.telemetry import STEER, Telemetry
from sim_bridge.torcs.catalog import find_track
from sim_bridge.torcs.race import Race, ScrCar
from sim_bridge.torcs.server import LOOPBACK, Server
from sim_bridge.torcs.survey import survey

UNKNOWN = "generated-101"  # which champion has not trained on
STOCK = {track.name: track for track in shipped_maps()}


class Driven(NamedTuple):
    states: Telemetry
    names: list[str]  # of the track that the pilot took it for, at each state


def drive(pilot, track, car="car1-trb1", laps=1, metres=np.inf, noisy=False):
    """On a server that sends only what a patched TORCS does."""
    race, states, names = Race(find_track(track), (ScrCar(car),), laps, noise_seed=0 if noisy else None), [], []
    with (
        closing(Server(race, public=(LOOPBACK, 0))) as server,
        closing(ScrClient((LOOPBACK, server.ports[0]), pilot.angles, patience=60)) as client,
    ):
        client.connect(60)
        while (state := client.receive()) is not None and state.raced < metres:
            client.send(pilot(state))
            pilot.check_server(state)
            states.append(state.data)
            names.append(pilot.recognised_track)
    return Driven(Telemetry(np.array(states)), names)


def champion_knowing(*maps):
    driver = racer.load("champion")
    return LearnedPilot(driver.blueprint(driver.car_spec), None, maps)


def turns_of(track, places):
    return track.at("heading", places + 40) - track.at("heading", places)


def test_noisy_range_finders_give_a_map_of_a_track_that_only_mirrors_a_known_one():
    true = survey(find_track(UNKNOWN), ScrCar("car1-trb1")).map
    pilot = champion_knowing(mirrored_map(true))
    states, _ = drive(pilot, UNKNOWN, metres=true.length + 4, noisy=True)  # the shortest race of one lap
    own = pilot.own_map
    assert states.raced[-1] > true.length and not pilot.recognised_track
    assert (own.length, own.column("width")[0]) == pytest.approx((true.length, true.column("width")[0]), abs=0.2)
    turns, true_turns = turns_of(own, true.distances), turns_of(true, true.distances)
    assert np.abs(turns - true_turns).mean() < 0.03 < np.abs(true_turns).mean() / 5
    gap = np.hypot(*(own.column(name)[-1] - own.column(name)[0] for name in "xy"))
    assert gap == pytest.approx(2, abs=0.05)  # the lap closes


def test_a_stock_track_is_driven_from_the_grid_as_if_it_had_been_named():
    named = racer.evaluate("champion", track="g-track-1", laps=1, robots=False)[0]
    states, names = drive(DriverEntrant(racer.load("champion")).remote_pilot("", ""), "g-track-1", noisy=True)
    assert set(np.array(names)[~states.counting_down]) == {"g-track-1"}
    assert states.last_lap_time[-1] == pytest.approx(named["laps"][0]["time"], rel=0.005)


@pytest.mark.parametrize("track, other", [("eroad", "dirt-4"), ("dirt-4", "eroad"), ("dirt-5", "dirt-1")])
def test_tracks_of_one_length_and_width_are_told_apart_on_the_grid(track, other):
    states, names = drive(champion_knowing(STOCK[other], STOCK[track]), track, metres=150, noisy=True)
    assert set(np.array(names)[~states.counting_down]) == {track}


def test_a_mirrored_oval_is_dropped_by_a_car_whose_range_finders_are_blind_beside_the_road():
    true = STOCK["c-speedway"]

    class OnTheApron(PilotWrapper):
        def __call__(self, state):
            controls = self.pilot(state).copy()
            controls[STEER] = 2 * state.angle + 0.5 * np.clip(1.15 - state.track_pos, -0.6, 0.6)
            return controls

    # The straight and its verges stay as they are, so only the bend can tell.
    samples, heading = true.samples.copy(), MAP_COLUMNS.index("heading")
    samples[:, heading] *= -1
    pilot, misled = champion_knowing(true), champion_knowing(replace(true, samples=samples))
    states, names = drive(OnTheApron(pilot), "c-speedway", metres=450)
    for state in map(Telemetry, states.data):
        misled(state)
    assert (states.ranges[states.raced > 130] < 0).all() and names[-1] == "c-speedway"
    assert not misled.recognised_track


def test_a_map_that_differs_late_in_the_lap_gives_way_to_a_sketch_that_keeps_its_good_part():
    true = STOCK["g-track-1"]
    samples = true.samples.copy()
    samples[:, MAP_COLUMNS.index("heading")] += np.interp(true.distances, [1500, 1520, 1560, 1580], [0, 0.2, -0.2, 0])
    pilot = champion_knowing(replace(true, samples=samples))
    states, names = drive(pilot, "g-track-1", noisy=True)
    assert 1350 < states.from_start[np.flatnonzero(names)[-1]] < 1540 and states.damage[-1] == 0
    errors = np.abs(turns_of(pilot.own_map, true.distances) - turns_of(true, true.distances))
    assert errors[true.distances < 1200].max() < 0.03 and errors.mean() < 0.02


def test_on_an_unmapped_road_the_car_can_always_slow_for_a_hairpin_at_the_end_of_its_sight():
    states, _ = drive(champion_knowing(), "e-track-4", metres=600)
    fastest_safe = 3.6 * np.sqrt(13**2 + 2 * 7.5 * (200 - 25))
    assert 0.8 * fastest_safe < states.speed_x.max() < 1.03 * fastest_safe


def test_no_mapping_ray_points_where_it_would_crash_a_patched_server():
    assert len(MAPPING_ANGLES) == 19 and not [angle for angle in MAPPING_ANGLES if -4 < angle < 12]


@pytest.mark.slow
def test_an_entry_keeps_the_map_of_its_warm_up_for_the_race(tmp_path):
    main(["export", "champion", "--out", str(tmp_path / "entry.py")])
    times = []
    for stage in (0, 2):
        with serving("--track", UNKNOWN, "--laps", 1) as (_, (port,)):
            words = [f"port:{port}", "id:championship2010", "maxEpisodes:1", f"stage:{stage}", "trackName:../a b"]
            done = subprocess.run(
                [sys.executable, "-I", "entry.py", *words], cwd=tmp_path, capture_output=True, text=True
            )
        assert done.returncode == 0 and not done.stderr, done.stderr
        times.append(float(re.match(r"lap 1: ([\d.]+)", done.stdout)[1]))
    assert times[1] < 0.97 * times[0] and {file.name for file in tmp_path.iterdir()} == {"entry.py", "___a_b.map.npz"}


def test_flags_and_the_championships_words_mean_the_same():
    words = parse_arguments("host:::1 port:3002 id:x maxEpisodes:2 maxSteps:9 stage:1 track:-t".split())
    flags = parse_arguments("--host ::1 -p 3002 --id x --episodes 2 --steps 9 --stage 1 --track=-t".split())
    assert words == flags and parse_arguments(["--track", "port:1"]).port == 3001
    with pytest.raises(SystemExit):
        parse_arguments(["prot:3001"])


def seeing_through_inner_edges(states, track, angles):
    """As a patched server does within one segment: a ray that meets the outer edge there ends at it, whatever is in
    its way. Each turn of one radius is taken for a segment."""
    spacing, states = track.length / len(track.samples), states.copy()
    curvatures = np.diff(track.at("heading", np.append(track.distances, track.length))) / spacing
    ends = np.append(np.flatnonzero(np.abs(np.diff(curvatures)) > 1e-5), len(curvatures) - 1)
    for state in map(Telemetry, states.data):
        sample = int(state.from_start / spacing) % len(curvatures)
        if abs(bend := curvatures[sample]) > 1e-3 and abs(state.track_pos) < 1:
            half_width, turn_left = track.column("width")[0] / 2, np.sign(bend)
            outer, radius = 1 / abs(bend) + half_width, 1 / abs(bend) - turn_left * state.track_pos * half_width
            inwards = -turn_left * (state.angle + np.radians(angles))
            at_the_edge = np.arccos(radius * np.cos(inwards) / outer)
            metres = radius * np.sin(inwards) + outer * np.sin(at_the_edge)
            turn_to_go = abs(bend) * ((ends[ends >= sample][0] + 1) * spacing - state.from_start)
            through = (inwards > 0) & (inwards + at_the_edge < turn_to_go) & (metres < 200)
            state.ranges[through] = metres[through]
    return states


def test_a_map_is_kept_where_a_patched_servers_rays_pass_through_the_inner_edge():
    states, _ = drive(champion_knowing(STOCK["e-track-1"]), "e-track-1", metres=1400)
    patched = seeing_through_inner_edges(states, STOCK["e-track-1"], MAPPING_ANGLES)
    recogniser = Recogniser([STOCK["e-track-1"]], MAPPING_ANGLES)
    for state in map(Telemetry, patched.data):
        recogniser.follow(state)
    assert (patched.ranges > 1.5 * states.ranges)[states.ranges > 0].sum() > 50
    assert recogniser.best is STOCK["e-track-1"]
