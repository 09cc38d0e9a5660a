"""Stock TORCS standing in for 1.3.4, and for the folder of a user's own TORCS."""

import re
import shutil
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from helpers import slow

from sim_bridge.errors import RacerError
from sim_bridge.notices import warn_once
from sim_bridge.scr.client import ScrClient
from sim_bridge.scr.rays import SAFE_ANGLES
from sim_bridge.scr.telemetry import make_controls
from sim_bridge.torcs.car_file import car_definition, parameters, range_of
from sim_bridge.torcs.catalog import cars, find_car, find_robot, find_track, tracks
from sim_bridge.torcs.install import find_torcs
from sim_bridge.torcs.params import new_params, section, sections, to_text, value
from sim_bridge.torcs.race import Race, ScrCar
from sim_bridge.torcs.server import Server
from sim_bridge.torcs.survey import survey

CAR = "car1-trb1"
# Where each layout has its cars, its category file, its tracks and its surfaces, and where it states its version.
LAYOUTS = {
    "windows": ("Cars", "Categories/TRB1.xml", "Tracks", "Data/Tracks", "Client.dll"),
    "kit": ("torcs/cars", "torcs/categories/trb1.xml", "torcs/tracks", "torcs/data/tracks", "torcs/client.dll"),
    "prefix": (
        *(f"share/games/torcs/{part}" for part in ("cars", "categories/trb1.xml", "tracks", "data/tracks")),
        "lib/torcs/lib/libclient.so",
    ),
    "source": (
        "data/cars/models",
        "data/cars/categories/trb1/trb1.xml",
        "data/tracks",
        "data/data/tracks",
        "configure.in",
    ),
}


@pytest.fixture(autouse=True)
def warned_of_nothing_yet():
    warn_once.cache_clear()


def own_torcs(folder, layout="windows", version="1.3.4", track="g-track-1", name="g-track-1"):
    """One car and one track of the installed TORCS, with Windows's line ends."""
    stock, (car_folder, category, track_folder, surfaces, program) = find_torcs().data, LAYOUTS[layout]
    spelt = str.upper if layout == "windows" else str
    files = {
        f"{car_folder}/{spelt(CAR)}/{spelt(CAR + '.xml')}": stock / f"cars/{CAR}/{CAR}.xml",
        category: stock / "categories/trb1.xml",
        f"{track_folder}/{spelt('road')}/{spelt(name)}/{name}.xml": find_track(track).file,
        **{f"{surfaces}/{spelt(file.name)}": file for file in (stock / "data/tracks").iterdir()},
    }
    contents = {place: file.read_bytes().replace(b"\r", b"").replace(b"\n", b"\r\n") for place, file in files.items()}
    if version:
        contents[program] = f"AM_INIT_AUTOMAKE(torcs, {version})" if layout == "source" else f"\0{version}\0"
    for place, content in contents.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        (folder / place).write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(folder)


def flat_out(race, ticks=400, steer=0.0):
    with closing(Server(race)) as server:
        with closing(ScrClient(("127.0.0.1", server.ports[0]), SAFE_ANGLES, lock_step=True)) as client:
            client.connect()
            for _ in range(ticks):
                state = client.receive()
                client.send(make_controls(accel=1, steer=steer))
        return state


def setting(torcs, car, *place):
    return range_of(dict(parameters(car_definition(find_torcs(torcs), car)))[place])


def kerb_heights(track):
    segments = sections(track.definition(), "Main Track", "Track Segments")
    return [value(section(part, f"{side} Border"), "height") for part in segments for side in ("Left", "Right")]


@pytest.mark.parametrize("car", [car if car in (CAR, "155-DTM") else slow(car) for car in cars()])
def test_a_car_that_we_merge_with_its_category_drives_exactly_as_when_torcs_does(car):
    installed = str(find_torcs().data)
    ours, theirs = (
        flat_out(Race(find_track("e-track-4", torcs), (ScrCar(car),)), 300, 0.02) for torcs in (installed, "1.3.7")
    )
    np.testing.assert_array_equal(ours.data, theirs.data)
    assert ours.raced > 5


def test_every_car_and_track_of_1_3_4_can_be_laid_out_without_a_warning(caplog):
    older = find_torcs("1.3.4")
    assert set(cars()) - set(cars(older)) == {"car1-stock2"} and set(tracks()) - set(tracks(older)) == {"e-track-2"}
    for car in cars(older):
        assert (
            setting(
                older, car, "Rear Differential" if car != "p406" else "Front Differential", "locking input torque"
            ).stock
            == 300
        )
    assert all(track.definition() is not None for track in tracks(older).values()) and not caplog.text


def test_what_1_3_4_does_not_have_is_refused():
    with pytest.raises(RacerError, match=r"another circuit, of 3,147 m.*folder"):
        find_track("E-Track 2", "1.3.4")
    with pytest.raises(RacerError, match=r"no car car1-stock2 in TORCS 1\.3\.4"):
        find_car("car1-stock2", "1.3.4")
    with pytest.raises(RacerError, match=r"Unknown TORCS '1\.3\.5'. Choose 1\.3\.7 or 1\.3\.4"):
        find_track("forza", "1.3.5")


def test_a_set_up_has_the_limits_of_its_version(caplog):
    setup = to_text(new_params({"Rear Wing": {"angle": 0.3}, "Gearbox": {"gears": {"1": {"ratio": 0.2}}}}))
    car = ScrCar("car1-ow1", setup=setup)
    assert survey(find_track("g-track-1"), car).car.ratios[0] == pytest.approx(0.5 * 4.5)
    assert "ratio from 0.2 to 0.5" in caplog.text and "Wing" not in caplog.text
    assert survey(find_track("g-track-1", "1.3.4"), car).car.ratios[0] == pytest.approx(0.2 * 4.5)
    assert "car1-ow1 in TORCS 1.3.4: Rear Wing/angle from 0.3 to 0.174533." in caplog.text


def test_e_track_6_has_the_older_surfaces_and_a_stored_map_still_fits_it():
    newer, older = (survey(find_track("e-track-6", torcs), ScrCar(CAR)).map for torcs in ("1.3.7", "1.3.4"))
    assert (newer.column("friction")[0], older.column("friction")[0]) == pytest.approx((1.08, 1.1))
    assert newer.matches(older)


def test_a_users_own_and_a_generated_track_get_the_older_kerbs(tmp_path):
    shutil.copytree(find_track("corkscrew").folder, tmp_path / "corkscrew", ignore=shutil.ignore_patterns("*.[arp]*"))
    newer, older = (kerb_heights(find_track(f"{tmp_path}/corkscrew", torcs)) for torcs in ("1.3.7", "1.3.4"))
    assert "" in newer and older == [height or "0" for height in newer]
    for name in (f"{tmp_path}/corkscrew", "generated-1"):
        lengths = {survey(find_track(name, torcs), ScrCar(CAR)).map.length for torcs in ("1.3.7", "1.3.4")}
        assert len(lengths) == 1


@pytest.mark.parametrize(("torcs", "practice", "fouls"), [("1.3.7", False, 1), ("1.3.4", False, 0), ("1.3.4", True, 1)])
def test_on_1_3_4_a_wall_voids_a_lap_in_practice_only(torcs, practice, fouls):
    state = flat_out(Race(find_track("g-track-1", torcs), (ScrCar(CAR),), practice=practice), 800, 0.03)
    assert state.damage > 0 and state.fouls == fouls


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("version", ["1.3.4", "1.3.7"])
def test_a_folder_in_any_layout_gives_its_tracks_and_its_version(tmp_path, layout, version):
    folder = own_torcs(tmp_path / "my TORCS", layout, version, name="e-track-2")
    track = find_track("e-track-2", folder)
    assert (track.name, track.torcs.version, track.torcs.reference) == ("e-track-2", version, folder)
    assert survey(track, ScrCar(CAR)).map.length == pytest.approx(2057.56, abs=0.01)  # g-track-1's
    assert list(cars(folder)) == [CAR]


def test_a_folders_car_is_raced_as_it_is_now_and_the_folder_is_left_alone(tmp_path):
    folder = own_torcs(tmp_path)
    track, file = find_track("g-track-1", folder), tmp_path / "Cars/CAR1-TRB1/CAR1-TRB1.XML"
    before = survey(track, ScrCar(CAR)).car.ratios[0]
    file.write_bytes(re.sub(rb'(name="ratio"[^>]*val=)"4\.5"', rb'\1"9"', file.read_bytes()))
    files = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    assert survey(track, ScrCar(CAR)).car.ratios[0] == pytest.approx(2 * before)
    robots_too = replace(Race(track, (ScrCar(CAR), find_robot("berniw", CAR, torcs=folder))), laps=1)
    assert flat_out(robots_too, 150).raced > 1
    assert files == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}


def test_a_folder_of_another_version_is_said_to_be_so(tmp_path, caplog):
    assert find_torcs(own_torcs(tmp_path, version="1.3.1")).version == "1.3.4"
    assert "is 1.3.1. Its cars and tracks are raced by the rules of 1.3.4" in caplog.text


def test_a_faulty_folder_is_refused(tmp_path):
    with pytest.raises(RacerError, match="holds no TORCS"):
        find_torcs(str(tmp_path))
    folder = own_torcs(tmp_path)
    with pytest.raises(RacerError, match="no track forza in the TORCS in"):
        find_track("forza", folder)
    with pytest.raises(RacerError, match="no car car1-ow1 in the TORCS in"):
        find_car("car1-ow1", folder)
    track, file = find_track("g-track-1", folder), tmp_path / "Cars/CAR1-TRB1/CAR1-TRB1.XML"
    whole = file.read_bytes()
    for damaged, message in (
        (whole[:3000], "not valid XML"),
        (whole.replace(b'name="mass"', b""), "lacks its name"),
        (whole.replace(b'val="trb1"', b'val="../trb9"'), "names the category"),
    ):
        file.write_bytes(damaged)
        with pytest.raises(RacerError, match=message):
            survey(track, ScrCar(CAR))
    (tmp_path.parent / "secret.xml").write_text("")
    track.file.write_bytes(track.file.read_bytes().replace(b"data/tracks/surfaces.xml", b"../secret.xml"))
    with pytest.raises(RacerError, match="no file of its own folder or of TORCS's data"):
        track.definition()
