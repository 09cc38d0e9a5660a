"""A cache never changes a result."""

import os
import re
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from helpers import background, until

from racer.racing.baseline import best_robot
from racer.storage import write_text
from sim_bridge import cache, scratch
from sim_bridge.cache import cache_folder, cached, fingerprint
from sim_bridge.torcs import stock_maps, track_model
from sim_bridge.torcs.catalog import find_track
from sim_bridge.torcs.install import find_torcs
from sim_bridge.torcs.process import TorcsProcess
from sim_bridge.torcs.race import Race, ScrCar
from sim_bridge.torcs.server import Server
from sim_bridge.torcs.survey import survey
from sim_bridge.torcs.view import View
from sim_bridge.traffic.robot_laps import robot_laps

CAR, TRACK = "car1-trb1", "e-track-5"
RING = """<?xml version="1.0"?>
<!DOCTYPE params [<!ENTITY surfaces SYSTEM "surfaces.xml">]>
<params name="ring">
<section name="Header"><attstr name="category" val="road"/><attnum name="version" val="4"/></section>
<section name="Surfaces">&surfaces;</section>
<section name="Main Track"><attnum name="width" val="14"/><attstr name="surface" val="road"/>
<section name="Track Segments">{}</section></section></params>"""
HALF_RING = """
<section name="straight {0}"><attstr name="type" val="str"/><attnum name="lg" val="150"/></section>
<section name="turn {0}"><attstr name="type" val="lft"/><attnum name="arc" val="3.14159265"/>
<attnum name="radius" val="50"/></section>"""


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def ring(tmp_path):
    """Gives a track of the user's own, whose grip is in an included file."""
    (folder := tmp_path / "ring").mkdir()
    (folder / "ring.xml").write_text(RING.format(HALF_RING.format(1) + HALF_RING.format(2)))

    def with_grip(friction):
        surface = f'<section name="road"><attnum name="friction" val="{friction}"/></section>'
        (folder / "surfaces.xml").write_text(surface)
        return find_track(str(folder))

    return with_grip


@pytest.fixture
def set_in_torcs(tmp_path, monkeypatch):
    """Makes a TORCS of links to the real one. Gives a function that sets a number throughout one of its files."""
    real, prefix = find_torcs(), tmp_path / "torcs"
    shutil.copytree(real.library, prefix / "lib/torcs", copy_function=os.symlink)
    shutil.copytree(real.data, data := prefix / "share/games/torcs", copy_function=os.symlink)
    monkeypatch.setenv("RACER_TORCS", str(prefix))

    def set_number(pattern, name, number):
        for file in data.glob(pattern):
            text = file.read_text("latin-1")
            file.unlink()
            file.write_text(re.sub(rf'(<attnum name="{name}"[^>]*val=")[^"]*', rf"\g<1>{number}", text), "latin-1")

    return set_number


def robot_time(track):
    return best_robot(track, CAR, laps=1, among=("bt",)).time


def ghost_laps(track):
    return robot_laps(track, "p406", survey(track, ScrCar(CAR)).map)


def afresh(measure, track):
    shutil.rmtree(cache_folder())
    return measure(track)


def entries():
    return list(cache_folder().rglob("*.entry"))


def test_an_edit_of_an_included_file_reaches_the_survey_the_robots_and_the_ghosts(ring):
    quick, quick_ghosts = robot_time(track := ring(1.2)), ghost_laps(track)
    slow, slow_ghosts = robot_time(track := ring(0.7)), ghost_laps(track)
    assert survey(track, ScrCar(CAR)).map.column("friction") == pytest.approx(0.7)
    assert slow > quick + 1 and slow_ghosts[..., 0].mean() < 0.9 * quick_ghosts[..., 0].mean()
    assert slow == afresh(robot_time, track)


@pytest.mark.parametrize(
    ("files", "name", "number"),
    [
        ("data/tracks/surfaces.xml", "friction", 0.7),
        (f"cars/{CAR}/{CAR}.xml", "Cx", 0.9),
        ("drivers/bt/*/default.xml", "angle", 0),
    ],
)
def test_an_edit_of_torcs_itself_reaches_the_robots_time(set_in_torcs, files, name, number):
    before = robot_time(track := find_track(TRACK))
    set_in_torcs(files, name, number)
    assert before != robot_time(track) == afresh(robot_time, track)


def test_an_edit_of_torcs_itself_reaches_the_survey_and_the_stock_maps(set_in_torcs):
    track = find_track(TRACK)
    assert stock_maps._map_of(track).column("friction").min() > 1 and survey(track, ScrCar(CAR)).fuel != 33
    set_in_torcs("data/tracks/surfaces.xml", "friction", 0.7)
    assert stock_maps._map_of(track).column("friction") == pytest.approx(0.7)
    set_in_torcs(f"cars/{CAR}/{CAR}.xml", "initial fuel", 33)
    assert survey(track, ScrCar(CAR)).fuel == 33


def test_what_is_cached_needs_no_torcs(ring, monkeypatch):
    def measured():
        return robot_time(track), ghost_laps(track).tolist(), stock_maps._map_of(find_track(TRACK)).samples.tolist()

    track = ring(1.2)
    first = measured()
    monkeypatch.setattr(TorcsProcess, "__init__", None)
    monkeypatch.setattr(stock_maps, "survey", None)
    assert measured() == first


def test_a_torcs_that_is_killed_once_costs_no_robot_its_time(ring, monkeypatch):
    start, killed = Server.__init__, []

    def killed_once(server, *arguments, **options):
        start(server, *arguments, **options)
        if not killed:
            killed.append(os.kill(server.process.pid, signal.SIGKILL))

    monkeypatch.setattr(Server, "__init__", killed_once)
    assert best_robot(ring(1.2), CAR, laps=20, among=("bt",)).robot == "bt"


def test_a_time_is_not_kept_for_a_track_that_was_edited_while_it_was_raced(ring, monkeypatch):
    start = Server.__init__

    def edited_first(server, *arguments, **options):
        ring(0.7)
        start(server, *arguments, **options)

    with monkeypatch.context() as editing:
        editing.setattr(Server, "__init__", edited_first)
        slow = robot_time(ring(1.2))
    assert robot_time(ring(1.2)) < slow - 1


def test_zeroed_ghost_laps_are_recorded_again(ring):
    laps = ghost_laps(track := ring(1.2))
    (file,) = (file for file in cache_folder().rglob("*") if file.is_file())
    content = file.read_bytes()
    file.write_bytes(content[:300] + bytes(len(content) - 600) + content[-300:])
    np.testing.assert_array_equal(ghost_laps(track), laps)


def replace_by(make):
    def damage(file):
        file.unlink()
        make(file)

    return damage


DAMAGES = {
    "empty": lambda file: file.write_bytes(b""),
    "cut off": lambda file: file.write_bytes(file.read_bytes()[:-9]),
    "header": lambda file: file.write_bytes(file.read_bytes().replace(b"'shape'", b"'sh((e'")),
    "another entry": lambda file: shutil.copy(next(other for other in entries() if other != file), file),
    "pipe": replace_by(os.mkfifo),
    "dead link": replace_by(lambda file: file.symlink_to("nowhere")),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_entry_is_made_again(damage):
    cached("numbers", lambda: 5, lambda: {"row": np.arange(5)})
    (file,) = entries()
    cached("numbers", lambda: 3, lambda: {"row": np.arange(3)})
    DAMAGES[damage](file)
    assert cached("numbers", lambda: 5, lambda: {"row": np.arange(5)})["row"].tolist() == [0, 1, 2, 3, 4]
    assert cached("numbers", lambda: 5, pytest.fail)["row"].tolist() == [0, 1, 2, 3, 4]


def test_another_version_of_our_code_has_entries_of_its_own_and_old_ones_go(monkeypatch):
    for version in range(cache.MOST_KEPT + 3):
        monkeypatch.setattr(cache, "_OUR_CODE", version)
        assert cached("version", tuple, lambda: {"of": np.array(cache._OUR_CODE)})["of"] == version
    assert len(entries()) == cache.MOST_KEPT


@pytest.mark.parametrize("clock", [cache.COARSEST_CLOCK, -1])
def test_a_fingerprint_sees_an_edit_that_keeps_the_size_and_the_time(tmp_path, monkeypatch, clock):
    monkeypatch.setattr(cache, "COARSEST_CLOCK", clock)
    (file := tmp_path / "grip").write_text("1.2")
    before, status = fingerprint(file), file.stat()
    until(lambda: file.write_text("0.7") and (clock > 0 or file.stat().st_ctime_ns != status.st_ctime_ns))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert fingerprint(file) != before


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "cache").touch()
    assert robot_time(find_track("generated-14")) > 20


def test_a_generated_track_is_written_again_when_it_is_damaged_or_lost():
    file = find_track("generated-3").file
    whole = file.read_text()
    file.write_text(whole.replace('"friction" val="', '"friction" val="1'))
    assert find_track("generated-3").file.read_text() == whole
    shutil.rmtree(cache_folder())
    assert find_track("generated-3").file.read_text() == whole


def test_a_model_is_built_once_for_each_state_of_a_track(ring, monkeypatch):
    def model_of(track):
        with closing(Server(Race(track, (ScrCar(CAR),)), view=View(64, 64))) as server:
            return next(server.process.folder.glob(f"data/tracks/*/*/{track_model.GENERATED}")).read_bytes()

    track = ring(1.2)
    first = model_of(track)
    with monkeypatch.context() as without_trackgen:
        without_trackgen.setattr(track_model, "_run_trackgen", lambda *arguments: pytest.fail("it was built again"))
        assert model_of(track) == first
    track.file.write_text(track.file.read_text().replace('"14"', '"20"'))
    assert model_of(track) != first


def test_many_write_one_file_at_once(tmp_path):
    texts = [letter * 50_000 for letter in "abcdefghij"] * 8

    def write_and_read(text):
        write_text(tmp_path / "setup.xml", text)
        return (tmp_path / "setup.xml").read_text()

    with ThreadPoolExecutor(40) as threads:
        assert set(threads.map(write_and_read, texts)) <= set(texts)
    assert os.listdir(tmp_path) == ["setup.xml"]


def test_what_a_killed_writer_left_is_removed_but_not_what_a_live_one_writes(tmp_path):
    writing = "import sys, time, pathlib, racer.storage as s\nwith s.atomic(pathlib.Path(sys.argv[1])): time.sleep(99)"
    with background(sys.executable, "-c", writing, tmp_path / "film.mp4"):
        (unfinished,) = until(lambda: list(tmp_path.iterdir()))
        write_text(tmp_path / "notes", "")
        assert unfinished.exists()
    write_text(tmp_path / "notes", "")
    assert os.listdir(tmp_path) == ["notes"]


def test_another_machines_leftover_is_removed_once_it_is_old(tmp_path):
    (theirs := tmp_path / f".racer-partial-{'0' * 8}-999999999-{'0' * 16}.mp4").touch()
    write_text(tmp_path / "notes", "")
    assert theirs.exists()
    os.utime(theirs, (0, theirs.stat().st_mtime - scratch.ABANDONED_AFTER - 1))
    write_text(tmp_path / "notes", "")
    assert not theirs.exists()
