import json
import subprocess

import numpy as np
import pytest
from helpers import ROOT, serving
from PIL import Image

import racer
from racer.cli import main
from racer.outputs import overlay
from racer.outputs.timing import Timing
from sim_bridge.torcs.frames import HEADER, ROW, Frame

SMALL = {"laps": 1, "size": "160x120", "fps": 1}


def frames_of(file, height=120, width=160):
    decoded = subprocess.check_output(["ffmpeg", "-v", "error", "-i", file, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"])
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
    assert written.count(f"{lap:.3f}") == 2 and {"km/h", "scr_server", "Lap 1 / 1", "5"} <= set(written)


def test_the_camera_stays_behind_a_car_in_the_users_livery(tmp_path, written):
    Image.new("RGB", (300, 200), (255, 0, 255)).save(tmp_path / "paint.png")
    racer.watch("aalborg", video=tmp_path / "a.gif", livery=tmp_path / "paint.png", overlay=False, **SMALL)
    red, green, blue = np.moveaxis(frames_of(tmp_path / "a.gif"), -1, 0)
    painted = (red > green + 50) & (blue > green + 50)
    widths = painted[:, 45:80].any(1).sum(1)  # from the side, a car is more than twice as wide
    assert len(widths) > 60 and widths.min() > 15 and widths.max() < 1.6 * np.median(widths) and not written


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
    drawing = overlay.Overlay(racer.load("g-track-1").maps[0], "<b>", names, followed=29, laps=3)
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
    assert "brings its own race" in refused("watch", recording, *film, "--opponents", "bt")
    assert "fit its own race alone" in refused("watch", "g-track-1", *film, "--opponents", recording)
