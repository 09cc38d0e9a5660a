"""Set-ups, race files and tracks as people have them."""

import shutil
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

import racer
from racer.cli import main
from racer.racing.entrants import entrant_of
from racer.racing.runner import LocalRunner, RaceSettings
from racer.racing.series import first_race
from sim_bridge.engines.simulation import Simulation
from sim_bridge.errors import RacerError
from sim_bridge.notices import warn_once
from sim_bridge.torcs.catalog import Robot, find_track, robots
from sim_bridge.torcs.install import find_torcs
from sim_bridge.torcs.params import new_params, parse_params, section, to_text, value
from sim_bridge.torcs.preflight import preflight
from sim_bridge.torcs.race import Race, ScrCar
from sim_bridge.torcs.race_file import read_race
from sim_bridge.torcs.server import Server
from sim_bridge.torcs.survey import survey

CAR = "car1-trb1"
FINAL_DRIVE = 4.5
FIRST_GEAR = to_text(new_params({"Gearbox": {"gears": {"1": {"ratio": 2.5}}}}))
STRAIGHT, TURN = {"type": "str", "lg": 120}, {"type": "lft", "arc": 3.14159265, "radius": 50}


@pytest.fixture(autouse=True)
def warned_of_nothing_yet():
    warn_once.cache_clear()


def first_ratio(setup):
    return survey(find_track("g-track-1"), ScrCar(CAR, setup=setup)).car.ratios[0] / FINAL_DRIVE


def ring(folder, change=("", ""), encoding="utf-8", **segments):
    layout = {"width": 14, "Track Segments": segments or {"a": STRAIGHT, "b": TURN, "c": STRAIGHT, "d": TURN}}
    text = to_text(new_params({"Header": {"name": "Ring", "category": "road", "version": 4}, "Main Track": layout}))
    folder.mkdir(exist_ok=True)
    (folder / f"{folder.name}.xml").write_text(text.replace(*change), encoding)
    return str(folder)


def length_of(track):
    return survey(find_track(track), ScrCar(CAR)).map.length


def race_file(path, drivers, sessions=None):
    sessions = sessions or {"Heat": {"laps": 1, "type": "race"}}
    listings = {
        "Tracks": {"1": {"name": "g-track-2", "category": "road"}},
        "Races": {str(number): {"name": name} for number, name in enumerate(sessions, 1)},
        "Drivers": {str(number): {"module": module, "idx": idx} for number, (module, idx) in enumerate(drivers, 1)},
    }
    path.write_text(to_text(new_params(listings | sessions)))
    return path


@pytest.mark.parametrize(
    ("change", "ratio", "warning"),
    [
        (("2.5", "2,6"), 2.6, "'2,6'"),
        (("Gearbox", "gearbox"), 2.5, "'gearbox'"),
        (("attnum", "attstr"), 2.5, ""),
        (('val="2.5"', 'val="270" unit="Percent"'), 2.7, "'Percent'"),
        (("2.5", "77"), 5, "Gearbox/gears/1/ratio from 77 to 5"),
        (('"ratio"', '"raito"'), 3, "'Gearbox/gears/1/raito' (did you mean 'ratio'?)"),
    ],
)
def test_a_setup_is_read_as_it_was_meant_or_the_difference_is_named(change, ratio, warning, caplog):
    assert first_ratio(FIRST_GEAR.replace(*change)) == pytest.approx(ratio)
    assert warning in caplog.text


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("2.5", "high"), "'high'"),
        (("2.5", "2.5 mm"), "'2.5 mm'"),
        (("2.5", "2,500"), "2.500 or 2500"),
        (("2.5", "nan"), "'nan'"),
        (("val=", "value="), "val="),
        (("</params>", '<section name="Gearbox"/></params>'), "two sections Gearbox"),
    ],
)
def test_a_setup_that_has_no_plain_meaning_is_refused(change, cause):
    with pytest.raises(RacerError, match=cause):
        first_ratio(FIRST_GEAR.replace(*change))


@pytest.mark.slow
def test_every_setup_of_debians_robots_is_accepted(caplog):
    files = sorted(find_torcs().data.glob("drivers/*/[0-9]*/*.xml"))
    setups = {Simulation(setup=str(file)).scr_car().setup_file() for file in files}
    assert len(files) > 90 and "gears/r/ratio from" in caplog.text
    assert first_ratio(max(setups, key=len)) > 0


def test_no_setup_track_or_recorded_race_pulls_in_a_local_file(tmp_path):
    (secret := tmp_path / "secret.xml").write_text('<section name="Secret"/>')
    entity = f'<!DOCTYPE params [<!ENTITY e SYSTEM "{secret}">]><params name="torcs-racer">&e;'
    with pytest.raises(RacerError, match="only a track may include"):
        ScrCar(CAR, setup=entity + "</params>").setup_file()
    with pytest.raises(RacerError, match="no file of its own folder"):
        find_track(ring(tmp_path / "ring", ('<params name="torcs-racer">', entity)))
    looks = to_text(new_params({"Graphic Objects": {"wheel texture": str(secret)}}))
    assert "secret" not in ScrCar(CAR, setup=looks).setup_file()
    template = {"Races": {"1": {"name": "R"}}, "R": {"damage factor": 2}, "Header": {"run image": str(secret)}}
    text = Race(find_track("forza"), (ScrCar(CAR),), template=to_text(new_params(template))).file()
    assert "damage factor" in text and "secret" not in text


def test_a_track_may_include_a_file_of_its_own_folder(tmp_path):
    head = '<!DOCTYPE params [<!ENTITY e SYSTEM "grip.xml">]><params name="x"><section name="Surfaces">&e;</section>'
    track = ring(tmp_path / "ring", ('<params name="torcs-racer">', head))
    (tmp_path / "ring/grip.xml").write_text('<section name="asphalt"><attnum name="friction" val="1.5"/></section>')
    assert survey(find_track(track), ScrCar(CAR)).map.column("friction") == pytest.approx(1.5)


def test_tracks_as_people_name_and_save_them(tmp_path):
    assert length_of(ring(tmp_path / "nürburg 1.2", encoding="utf-8-sig")) == pytest.approx(554.16, abs=0.01)
    assert length_of(ring(tmp_path / "a", ('"lg" val="120"', '"Lg" val="120,5"'))) == pytest.approx(555.16, abs=0.01)
    shutil.copytree(find_track("e-track-4").folder, tmp_path / "e-track-4", ignore=shutil.ignore_patterns("*.[ar]*"))
    copy, installed = (survey(find_track(name), ScrCar(CAR)).map for name in (f"{tmp_path}/e-track-4", "e-track-4"))
    np.testing.assert_array_equal(copy.samples, installed.samples)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (('val="lft"', 'val="left"'), "'left', but must be one of str, lft, rgt"),
        (('"radius"', '"raduis"'), "'b' needs its 'radius'"),
        (('name="c"', 'name="a"'), "two sections"),
        (('val="4"', 'val="5"'), "version 4"),
        (('val="120"', 'val="1e9"'), "100 km"),
    ],
)
def test_a_track_that_torcs_would_misread_is_refused(change, cause, tmp_path):
    with pytest.raises(RacerError, match=cause):
        find_track(ring(tmp_path / "ring", change))


def test_an_unfinished_track_is_refused_before_torcs_can_hang_on_it(tmp_path, refused):
    assert "no closed circuit" in refused("evaluate", "scripted", "--track", ring(tmp_path / "stub", a=STRAIGHT))


def test_a_track_without_a_model_is_filmed_and_its_folder_left_alone(tmp_path, capsys):
    track, video = ring(tmp_path / "ring"), tmp_path / "ring.gif"
    before = (tmp_path / "ring/ring.xml").read_bytes()
    main(
        [
            "watch",
            "robot:inferno",
            "--track",
            track,
            "--laps",
            "1",
            "--video",
            str(video),
            "--size",
            "64x64",
            "--fps",
            "1",
        ]
    )
    assert "finished" in capsys.readouterr().out and video.stat().st_size > 10_000
    assert [file.read_bytes() for file in (tmp_path / "ring").iterdir()] == [before]


def test_a_driver_gets_an_edited_tracks_map_and_keeps_its_gears(tmp_path, caplog):
    driver = replace(racer.load("g-track-1"), setup=FIRST_GEAR)
    edited = entrant_of(driver).car_and_map(ring(tmp_path / "g-track-1"))[1]
    assert edited.length == pytest.approx(554.16, abs=0.01) and "has changed since the driver" in caplog.text
    race = first_race(entrant_of(driver), "forza", RaceSettings(1, "Car1-TRB1"), ()).race
    assert survey(race.track, race.grid[0]).car.ratios[0] == pytest.approx(2.5 * FINAL_DRIVE)


def test_a_driver_without_tracks_races_on_the_default_one():
    runner = first_race(entrant_of(replace(racer.load("allrounder"), tracks=())), "", RaceSettings(1), ())
    assert runner.race.track.name == "g-track-1"


def test_a_race_runs_without_the_robots_that_cannot(tmp_path, caplog):
    drivers = [("olethros", 0), ("SCR_server", 0), ("berniw3", 1), ("olethors", 1), ("bt", 2)]
    race = read_race(race_file(tmp_path / "race.xml", drivers, {"Race 1/2": {"distance": 7000}}), CAR)
    assert [type(car) for car in race.grid] == [ScrCar, Robot] and race.laps == 3
    assert caplog.text.count("is not installed") == 2 and "did you mean 'olethros'" in caplog.text
    with closing(Server(race)) as server:
        assert list(server.ports) == [0]


@pytest.mark.parametrize("name", ["champ", "dtmrace", "endrace", "ncrace", "quickrace"])
def test_torcss_own_race_files_run_with_a_client_in_the_humans_place(name, tmp_path):
    file = find_torcs().data / f"config/raceman/{name}.xml"
    with pytest.raises(RacerError, match="human driver"):
        read_race(file, CAR)
    (tmp_path / "race.xml").write_bytes(file.read_bytes().replace(b'"human"', b'"scr_server"'))
    race = read_race(tmp_path / "race.xml", CAR)
    assert value(section(parse_params(race.file().encode(), ""), "Race"), "type") == "race" and len(race.grid) >= 5


def test_race_files_are_proofread_too(tmp_path, caplog, refused):
    ours = [("scr_server", 0)]
    race = read_race(race_file(tmp_path / "a.xml", ours, {"Heat": {"Laps": 7, "damage factr": 0}}), CAR)
    assert race.laps == 7 and "did you mean 'damage factor'" in caplog.text
    far_back = race_file(tmp_path / "b.xml", ours, {"Heat": {"Starting Grid": {"distance to start": 9000}}})
    assert "starting grid is 9000 m long" in refused("serve", "--race", far_back, "--port", 0)
    assert "larger than 16 MiB" in refused("serve", "--race", "/dev/zero", "--port", 0)


def test_a_full_grid_starts_from_a_temporary_folder_with_a_colon(tmp_path, monkeypatch):
    (folder := tmp_path / "a:b c").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    quick_to_start = sorted(robots(), key=lambda robot: robot.module not in ("bt", "damned", "olethros"))[:30]
    grid = (*(ScrCar(CAR, slot) for slot in range(10)), *quick_to_start)
    with closing(Server(Race(find_track("g-track-1"), grid))) as server:
        server.process.stop()
        assert len(server.results()) == 40


def test_a_robot_in_another_car_and_a_tank_too_small_are_warned_of(caplog):
    LocalRunner([entrant_of("robot:berniw")], "g-track-1", RaceSettings(200, "p406"))
    assert "has no p406" in caplog.text and "fuel" not in caplog.text  # robots refuel
    race = Race(find_track("g-track-1"), (ScrCar(CAR),), 40)
    preflight(race)
    preflight(replace(race, laps=80, use_fuel=False))
    assert "fuel" not in caplog.text
    preflight(replace(race, laps=80))
    assert "fuel may not last 80 laps" in caplog.text
