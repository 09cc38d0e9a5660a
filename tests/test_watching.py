"""The 3D window."""

import re
import signal
import subprocess

import gymnasium
import numpy as np
import pytest
from helpers import RACER, alive, background, family, run_racer, serving, until
from PIL import Image, ImageGrab

import racer
from racer.records.recording import read_record
from sim_bridge.scr.telemetry import Telemetry


def colour_of_the_car_ahead(picture):
    """Our car is blue; in the middle of the picture are its roof and tail."""
    red, green, blue = np.asarray(picture, float)[115:150, 135:185].mean((0, 1))[:3]
    return "blue" if blue > 1.15 * max(red, green) else "other"


def test_the_window_shows_a_race_with_robots_and_follows_our_car(display, tmp_path):
    command = [
        "watch",
        "g-track-1",
        "--opponents",
        "olethros",
        "berniw",
        "--grid",
        2,
        "--size",
        "320x240",
        "--record",
        tmp_path / "race.rec",
    ]
    with background(*RACER, *command, env=display) as process:
        pictures, lines = [], []
        while len(pictures) < 3:
            lines.append(process.stderr.readline())
            assert lines[-1]
            if re.search(r"\d{3} km/h", lines[-1]):
                pictures.append(np.asarray(ImageGrab.grab(xdisplay=display["DISPLAY"])))
        children = family(process.pid)
        process.send_signal(signal.SIGINT)
        output = process.communicate(timeout=30)[0]
    assert [colour_of_the_car_ahead(picture) for picture in pictures] == ["blue"] * 3
    assert np.abs(pictures[0].astype(int) - pictures[2]).mean() > 5
    assert re.search(r"action [-+.\d ]+ noise .* Q \d+", "".join(lines))
    assert process.returncode == 0 and all(word in output for word in ("robot:olethros", "robot:berniw", "stopped"))
    states = Telemetry(read_record(tmp_path / "race.rec").followed.states)
    assert states.position[0] == 2 and states.raced[-1] > 100 and states.opponents.min() < 30
    assert not any(map(alive, children)) and not (tmp_path / ".torcs").exists()


def test_a_watched_lap_takes_the_same_time_as_an_evaluated_one(display):
    watched = run_racer("watch", "g-track-1", "--laps", 1, "--speed", 20, "--size", "160x120", env=display).stdout
    assert f"Laps on g-track-1: {racer.evaluate('g-track-1', laps=1, robots=False)[0]['best_lap']:.3f}." in watched


@pytest.mark.parametrize("how", ["windowfocus {} key Escape", "windowclose {}", "windowkill {}"])
def test_closing_the_window_ends_the_race_with_its_result(display, how):
    with background(*RACER, "watch", "scripted", "--size", "160x120", env=display) as process:
        until(lambda: "km/h" in process.stderr.readline())
        window = subprocess.check_output(["xdotool", "search", "--name", "TORCS"], env=display, text=True).split()[0]
        subprocess.run(["xdotool", *how.format(window).split()], env=display, check=True)
        output = process.communicate(timeout=30)[0]
    assert process.returncode == 0 and "stopped" in output


def test_watching_a_remote_race_needs_no_display():
    with serving("--laps", 1, "--speed", 10) as (_, (port,)):
        done = run_racer("watch", "g-track-1", "--connect", port, "--lcd", "terminal")
    assert "throttle" in done.stderr and "km/h│" in done.stderr and "finished" in done.stdout


@pytest.mark.parametrize("mode", ["rgb_array", "human"])
def test_render_modes(mode, display, monkeypatch):
    if mode == "human":
        monkeypatch.setenv("DISPLAY", display["DISPLAY"])
    with gymnasium.make("sim_bridge/Torcs-v0", render_mode=mode) as env:
        for _ in range(2):  # the view survives a restart
            env.reset()
            for _ in range(3):
                env.step(np.ones(2, np.float32) * [0, 1])
            frame = env.render() if mode == "rgb_array" else np.asarray(ImageGrab.grab(xdisplay=display["DISPLAY"]))
            assert frame.std() > 20
    assert mode == "human" or colour_of_the_car_ahead(Image.fromarray(frame).resize((320, 240))) == "blue"
