import json
import subprocess

import numpy as np
import pytest
from helpers import ROOT, serving
from lanes import staged_race
from PIL import Image

import racer
from racer.cli import main
from racer.outputs import filming, overlay
from racer.outputs.timing import Timing
from racer.records.recording import save_record
from sim_bridge.torcs.frames import HEADER, ROW, Frame

SMALL = {"laps": 1, "size": "160x120", "fps": 1}
AS_PIXELS = "-v error -fps_mode passthrough -f rawvideo -pix_fmt rgb24 -"


def frames_of(file, height=120, width=160):
    decoded = subprocess.check_output(["ffmpeg", "-i", file, *AS_PIXELS.split()])
    return np.frombuffer(decoded, np.uint8).reshape(-1, height, width, 3).astype(int)


@pytest.fixture
def written(monkeypatch):
    """Every text that the overlay draws."""
    texts, draw = [], overlay._Canvas.text

    def noting(canvas, x, y, text, *rest, **named):
        texts.append(text)
        draw(canvas, x, y, text, *rest, **named)

    monkeypatch.setattr(overlay._Canvas, "text", noting)
    return texts


def test_a_served_lap_becomes_a_film_that_ends_on_its_time(tmp_path, written, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with serving("--laps", 1, "--record", "lap.rec", "--json") as (server, (port,)):
        racer.evaluate("g-track-1", connect=str(port), laps=1)
        lap = json.loads(server.communicate(timeout=30)[0])["standings"][0]["time"]
    main(["watch", "lap.rec", "--video=-my lap; 1.mp4", "--size", "160x120", "--fps", "1"])
    frames = frames_of(tmp_path / "-my lap; 1.mp4")
    assert len(frames) == pytest.approx(lap + 1 + 3, abs=1)  # with the frame at the flag, and the result
    assert np.abs(np.diff(frames[4:-3], axis=0)).mean((1, 2, 3)).min() > 1
    assert written.count(f"{lap:.3f}") == 2 and {"km/h", f"port {port}", "Lap 1 / 1", "5"} <= set(written)


@pytest.mark.slow
def test_the_camera_stays_behind_a_car_in_the_users_livery(tmp_path, written):
    Image.new("RGB", (300, 200), (255, 0, 255)).save(tmp_path / "paint.png")
    racer.watch("aalborg", video=tmp_path / "a.gif", livery=tmp_path / "paint.png", overlay=False, **SMALL)
    red, green, blue = np.moveaxis(frames_of(tmp_path / "a.gif"), -1, 0)
    painted = (red > green + 50) & (blue > green + 50)
    widths = painted[:, 45:80].any(1).sum(1)  # from the side, a car is more than twice as wide
    assert len(widths) > 60 and widths.min() > 15 and widths.max() < 1.6 * np.median(widths) and not written


def share_of(frames, *channels):
    """Of each frame's pixels, those in which these of red, green and blue stand out."""
    others = np.delete(frames, channels, -1).max(-1)
    return (frames[..., channels].min(-1) > others + 70).mean((1, 2))


@pytest.fixture(scope="module")
def duel(tmp_path_factory):
    """Bob passes Ann after 3 s, and is passed again 6 s later."""
    plans = {"Ann": lambda time, lead: (-0.2, 50), "Bob": lambda time, lead: (0.2, 75 if time < 6 else 25)}
    save_record(staged_race(plans, seconds=30), file := tmp_path_factory.mktemp("films") / "duel.rec")
    return file


def test_each_car_has_its_livery_and_a_recording_keeps_them(tmp_path, written):
    for colour in ("magenta", "red"):
        Image.new("RGB", (8, 8), colour).save(tmp_path / f"{colour}.png")
    race = ["g-track-1", "--laps", "1", "--opponents", "Robo=bt", "--grid", "2", "--record", str(tmp_path / "a.rec")]
    liveries = ["--livery", str(tmp_path / "magenta.png"), "--livery", f"Robo={tmp_path / 'red.png'}"]
    main(["watch", *race, *liveries, "--video", str(tmp_path / "a.gif"), "--size=160x120", "--to=0.1", "--no-overlay"])
    for colour in ("magenta", "red"):
        (tmp_path / f"{colour}.png").unlink()
    racer.watch(tmp_path / "a.rec", follow="Robo", video=tmp_path / "b.gif", to=1, overlay=False, **SMALL)
    ours, robots = frames_of(tmp_path / "a.gif"), frames_of(tmp_path / "b.gif")
    assert share_of(ours, 0, 2) > 0.02 > share_of(ours, 0) > 0 and share_of(robots, 0) > 0.02


def test_cars_without_a_livery_differ_and_a_part_draws_nothing_else(duel, tmp_path, written, monkeypatch):
    sizes, read = [], filming.read_frame

    def noting(server, patience):
        frame = read(server, patience)
        sizes.append(frame.pixels.size if frame else 0)
        return frame

    monkeypatch.setattr(filming, "read_frame", noting)
    summary = racer.watch(duel, follow="Bob", video=tmp_path / "a.gif", from_=7, to=9, **SMALL)
    assert len(frames_of(tmp_path / "a.gif")) == 2 and np.flatnonzero(sizes).tolist() == [7, 8] and len(sizes) < 12
    assert {"7.0", "8.0", "Ann"} <= set(written) and "Best lap" not in written and summary["driver"] == "Bob"
    car = frames_of(tmp_path / "a.gif")[0, 52:70, 70:90].mean((0, 1))
    assert car[0] > car[1] > car[2] and car[0] > 2 * car[2]  # orange, where TORCS's own paint is blue


@pytest.mark.parametrize("camera", ["behind", "tv"])
def test_the_mark_stays_on_the_followed_car(camera, duel, tmp_path, monkeypatch):
    marks = []
    monkeypatch.setattr(
        overlay._Canvas, "arrow", lambda canvas, x, y, colour: marks.append(np.array([x, y]) * canvas.line)
    )
    Image.new("RGB", (8, 8), "magenta").save(paint := tmp_path / "paint.png")
    film = {"video": tmp_path / "a.gif", "size": "320x240", "speed": 6, "fps": 1, "to": 29}
    racer.watch(duel, follow="Bob", camera=camera, livery={"Bob": paint}, **film)
    frames = frames_of(tmp_path / "a.gif", 240, 320)
    assert len(marks) == len(frames) == 5
    for frame, (x, y) in zip(frames, np.round(marks).astype(int), strict=True):
        assert share_of(frame[None, y : y + 50, x - 8 : x + 8], 0, 2) > 0.05


def test_highlights_show_the_start_the_passes_and_the_end_within_their_length(duel, tmp_path, written):
    racer.watch(duel, video=tmp_path / "a.mp4", highlights=12, **SMALL)
    assert 8 <= len(frames_of(tmp_path / "a.mp4")) <= 12
    assert {"0.0", "Bob passes Ann", "Ann passes Bob", "30.0", "stopped"} <= set(written) and "20.0" not in written


def test_gaps_are_the_seconds_since_the_leader_was_there():
    timing = Timing(lap_length=1000)
    for time in range(60):
        header, cars = np.zeros((), HEADER), np.zeros(4, ROW)
        header["time"], cars["position"], cars["removed"] = time, [2, 1, 3, 4], [0, 0, 0, 1]
        cars["lap"], cars["from_start"] = np.divmod(
            [900 + 50 * time - 125, 900 + 50 * time, 900 + 25 * time, 900], 1000
        )
        lines = timing.lines(Frame(None, header, cars))
    assert lines == [(1, "Leader"), (0, "+2.5"), (2, "+1 lap"), (3, "out")]


@pytest.mark.parametrize("size", [(64, 64), (120, 700), (1080, 1920)])
def test_the_overlay_fits_any_size_field_and_name(size, written):
    names = ["<script>", "two\nlines", "Ünï" * 40, *(f"robot:car{number}" for number in range(3, 30))]
    drawing = overlay.Overlay(
        racer.load("g-track-1").maps[0], "<b>", [overlay.Label(name, "red") for name in names], followed=29, laps=3
    )
    cars = np.zeros(30, ROW)
    cars["position"] = np.arange(1, 31)
    frame = Frame(np.zeros((*size, 3), np.uint8), np.zeros((), HEADER), cars)
    standings = [
        {"position": place + 1, "laps": [], "gap": None, "time": None, "best_lap": None, "outcome": "wrecked"}
        for place in range(30)
    ]
    assert drawing.on(frame).shape == drawing.result(frame, standings).shape == (*size, 3)
    assert written.count("car29") == 2 and ("<script>" in written or size[0] < 200)


def test_what_cannot_be_filmed_is_refused_at_once(refused, tmp_path):
    (tmp_path / "paint.png").write_text("no picture")
    film, recording = ["--video", "a.mp4"], ROOT / "tests/data/formats/race-1.rec"
    assert "no picture" in refused("watch", "g-track-1", *film, "--livery", "paint.png")
    assert "No such file" in refused("watch", "g-track-1", *film, "--livery", "other.png")
    for words, cause in {
        "--from 5 --to 5": "later than --from",
        "--from -1": "0 or more",
        "--highlights 0": "5 seconds or more",
        "--highlights nan": "5 seconds or more",
        "--highlights 30 --to 9": "its own parts",
        "--livery Nobody=paint.png": "g-track-1",
        "--follow bt": "in a recording",
    }.items():
        assert cause in refused("watch", "g-track-1", *film, *words.split())
    assert "need --video" in refused("watch", "g-track-1", "--highlights", 30)
    assert "brings its own race" in refused("watch", recording, *film, "--opponents", "bt")
    assert "fit its own race alone" in refused("watch", "g-track-1", *film, "--opponents", recording)


def test_while_a_part_is_filmed_the_terminal_tells_how_far_it_is(tmp_path, capfd, monkeypatch):
    monkeypatch.setattr("racer.cli.live.PLAIN_LINE_PERIOD", 0.02)
    main(["watch", "g-track-1", "--laps=1", "--video", str(tmp_path / "a.gif"), "--size=160x120", "--to=3"])
    _, filming_began, later = capfd.readouterr().err.partition("Filmed ")
    assert filming_began and "throttle" not in later
