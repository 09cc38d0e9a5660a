"""A person at the keys. The keys are really pressed, in a window under Xvfb."""

import re
import subprocess

import numpy as np
import pytest
from helpers import RACER, background, run_racer, until

import racer
from racer.outputs.watching import Viewing, WatchedRace
from racer.racing.entrants import entrant_of
from racer.racing.runner import RaceSettings
from racer.records.recording import read_record, save_record
from sim_bridge.scr.telemetry import ACCEL, STEER, Telemetry
from sim_bridge.torcs.params import new_params, to_text

WASD = {"throttle": "w", "brake": "s", "left steer": "a", "right steer": "d"}


def xdotool(display, *words):
    subprocess.run(["xdotool", *words], env=display, check=True, timeout=60, stdout=subprocess.DEVNULL)


class Hands:
    """Looks at the road ten times a second, and presses and releases the arrow keys."""

    def __init__(self, display):
        self.display, self.held, self.ticks = display, {"Up"}, 0

    def __call__(self, state, controls):
        self.ticks += 1
        if self.ticks % 5:
            return
        wanted = 1.2 * state.angle - 0.2 * state.track_pos
        keys = {"Up"} if state.speed_x < 75 else set()
        if abs(wanted) > 0.03 and abs(controls[STEER]) < 2.5 * abs(wanted):
            keys.add("Left" if wanted > 0 else "Right")
        changes = [("keyup", key) for key in self.held - keys] + [("keydown", key) for key in keys - self.held]
        if changes:
            xdotool(self.display, *(word for verb, key in changes for word in (verb, "--delay", "0", key)))
        self.held = keys


def test_a_lap_by_the_keys_can_be_replayed_reported_and_cloned(display, tmp_path, monkeypatch):
    for name in ("DISPLAY", "HOME"):
        monkeypatch.setenv(name, display[name])
    viewing = Viewing("64x64", "behind", speed=100, video=None, fps=0)
    race = WatchedRace(entrant_of("Ada=human"), ["g-track-1"], "g-track-1", RaceSettings(1, grid=2), viewing)
    xdotool(display, "mousemove", "30", "30", "keydown", "Up")  # it repeats, so the window gets it once it is open
    save_record(record := race.run([Hands(display)]), file := tmp_path / "mine.rec")
    own = record.followed
    assert own.finished and own.name == "Ada" and own.position == 2 and 85 < own.laps[0].time < 140
    assert own.controls[:, STEER].min() < -0.05 and own.controls[:, STEER].max() > 0.05

    assert racer.evaluate(file, robots=False)[0]["laps"][0]["time"] == own.laps[0].time
    run_racer("report", "g-track-1", "--laps", 1, "--against", file, "--out", page := tmp_path / "both.html")
    assert "against mine.rec" in page.read_text() or "against Ada" in page.read_text()
    clone = racer.imitate(file, updates=1500, critic_steps=0)
    assert racer.evaluate(clone, laps=1, robots=False)[0]["finished"]


def test_the_race_waits_for_the_throttle_of_the_users_own_keys(display, tmp_path):
    (file := tmp_path / ".torcs/drivers/human/preferences.xml").parent.mkdir(parents=True)
    file.write_text(own := to_text(new_params({"Preferences": {"Drivers": {"1": WASD}}})))
    command = ["watch", "human", "--size", "160x120", "--record", recording := tmp_path / "short.rec"]
    with background(*RACER, *command, env=display) as process:
        shown = [process.stderr.readline().strip() for _ in range(6)]
        assert shown[:4] == ["w: throttle", "s: brake", "a: left", "d: right"] and "to start" in shown[-1]
        xdotool(display, "search", "--sync", "--name", "TORCS")
        xdotool(display, "mousemove", "30", "30", "key", "q", "keydown", "w")
        until(lambda: re.search(r"\d\d km/h", process.stderr.readline()))
        xdotool(display, "keyup", "w", "key", "Escape")
        assert "stopped" in process.communicate(timeout=30)[0]
    car = read_record(recording).followed
    assert car.controls[0, ACCEL] == 1 and np.max(Telemetry(car.states).speed_x) > 10
    assert file.read_text() == own


@pytest.mark.parametrize(
    "command",
    [
        "evaluate human",
        "watch human --video a.mp4",
        "watch human --connect 3001",
        "evaluate scripted --opponents human",
        "imitate human",
    ],
)
def test_a_person_needs_the_window(command, refused):
    assert "only in the window of `racer watch human`" in refused(*command.split())
