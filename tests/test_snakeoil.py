"""Drivers that read sensors by their SCR names, or take a snakeoil client."""

import copy
import importlib.util
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

import racer
from sim_bridge.pilots.own import OwnPilot, pilot_from_file
from sim_bridge.scr.server_codec import STANDARD_ANGLES
from sim_bridge.scr.telemetry import ACCEL, COLUMN_COUNT, FOCUS, GEAR, STEER, Telemetry, make_controls

SHORT = {"track": "e-track-5", "laps": 1, "robots": False}
STATE = Telemetry(np.arange(COLUMN_COUNT, dtype=float))
SCRIPT = """
class Client:
    def setup_connection(self):
        # a = "-45 -19 -12 -7 -4 -2.5 -1.7 -1 -.5 0 .5 1 1.7 2.5 4 7 12 19 45"
        a = "-90 -80 -70 -60 -50 -40 -30 -20 -10 0 10 20 30 40 50 60 70 80 90"
class DriverAction:
    def __init__(self): self.d = {"accel": 0.5, "gear": 7}
    def clip_to_limits(self): pass
def drive_example(c): c.R.d["steer"] = 0.25
def drive_modular(c): c.R.d["steer"] = 0.75
"""
MAIN = """
if __name__ == "__main__":
    C = Client()
    for step in range(C.maxSteps):
        C.get_servers_input()
        {}
        C.respond_to_server()
"""
PLAIN = MAIN.format("drive_modular(C)")


def from_source(tmp_path, source):
    (tmp_path / "mine.py").write_text(source)
    return pilot_from_file(tmp_path / "mine.py", "mine")


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
def test_the_real_snakeoil_drives_the_same_lap_as_a_file_and_as_a_client():
    script = Path(importlib.util.find_spec("gym_torcs").origin).with_name("snakeoil3_gym.py")
    loop = (
        "import runpy, sys; oil = runpy.run_path(sys.argv.pop()); c = oil['Client'](p=int(sys.argv.pop()))\n"
        "while c.so: c.get_servers_input(); oil['drive_example'](c); c.respond_to_server()"
    )
    client = "client:" + shlex.join([sys.executable, "-c", loop, "{port}", str(script)])
    as_file, as_client = (racer.evaluate(driver, **SHORT)[0] for driver in (script, client))
    assert as_file["finished"] and as_file["laps"] == as_client["laps"]


def test_every_way_of_reading_the_sensors_drives_the_same_lap():
    def controls(angle, track_pos, speed, track):
        return {"steer": round(3 * angle - 0.4 * track_pos, 2), "accel": 0.5 * (speed < 80 and track[9] > 10)}

    def ours(state):
        return controls(float(state.angle), float(state.track_pos), state.speed_x, state.ranges)

    def by_key(state):
        return controls(state["angle"], state.get("trackPos", 0), state["speedX"], state["track"])

    def by_attribute(state):
        return controls(float(state.angle), state.trackPos, state.speedX, state.track)

    def by_client(c):
        c.R.d.update(by_key(c.S.d))

    laps = [racer.evaluate(drive, **SHORT)[0]["best_lap"] for drive in (ours, by_key, by_attribute, by_client)]
    assert laps[0] and len(set(laps)) == 1


def test_sensors_by_scr_name_are_floats_and_lists_and_what_was_not_sent_is_missing():
    seen, state = [], STATE.copy()
    state.data[vars(Telemetry)["yaw"].start], state.extra["totalDistFromStart"] = np.nan, 7.0
    OwnPilot(lambda sensors: seen.append(sensors) or {}, "mine")(state)
    for sensors in (seen[0], seen[0].copy(), copy.deepcopy(seen[0])):
        assert sensors["track"] == sensors.track == state.ranges.tolist() and type(sensors["speedX"]) is float
        assert sensors.wheelSpinVel == state.wheel_spin.tolist() and sensors.totalDistFromStart == 7
        assert "yaw" not in sensors and sensors.get("yaw", 3) == 3
        assert list(dict(sensors))[:2] == ["angle", "curLapTime"]
    with pytest.raises(racer.RacerError, match="spelt trackPos"):
        OwnPilot(lambda sensors: {"steer": sensors.get("trackpos", 0)}, "mine")(state)


@pytest.mark.parametrize("indirectly", [False, True])
def test_a_client_keeps_its_controls_and_notes_and_is_clipped_as_snakeoil_clips(indirectly):
    def drive(c):
        c.count = getattr(c, "count", 0) + 1
        c.S.d["stucktimer"] = c.S.d.get("stucktimer", 0) + 1
        c.R.d["accel"] += 0.5 if c.count < 4 else -0.25
        c.R.d["steer"], c.R.d["gear"] = c.S.d["stucktimer"] / 7, c.count + 3

    pilot = OwnPilot((lambda c: drive(c)) if indirectly else drive, "mine")
    sent = np.array([pilot(STATE) for _ in range(4)])
    assert sent[:, ACCEL].tolist() == [0.7, 1, 1, 0.75] and sent[:, GEAR].tolist() == [4, 5, 6, 0]
    assert sent[:, STEER].tolist() == [0.143, 0.286, 0.429, 0.571] and sent[0, FOCUS] == -90


def test_a_function_may_read_a_client_and_return_its_controls():
    assert (
        OwnPilot(lambda c: {"steer": c.S.d["angle"] + 0.5}, "mine")(STATE).tolist() == make_controls(steer=0.5).tolist()
    )


@pytest.mark.parametrize(
    ("drive", "expected"),
    [
        (lambda state: {"steering": 1}, "'steering' is no control. Did you mean 'steer'"),
        (lambda state: {"accel": 1, "horn": 1}, "'horn' is no control"),
        (lambda c: c.R.d.update(throttle=1), "'throttle' is no control. Did you mean 'accel'"),
        (lambda c: c.R.d.update({"break": 1}), "Did you mean 'brake'"),
        (lambda c: {"acel": c.S.d["angle"]}, "Did you mean 'accel'"),
        (lambda c: c.R.d.update(steer=float("nan")), "left c.R.d as .*nan"),
        (lambda c: c.R.d.update(steer=None), "left c.R.d as .*None"),
        (lambda state: None, "returned None"),
    ],
)
def test_a_faulty_reply_is_named(drive, expected):
    with pytest.raises(racer.RacerError, match=f"mine-2 .*{expected}"):
        OwnPilot(drive, "mine-2")(STATE)


def test_a_note_among_the_controls_is_named_and_a_restart_stops_the_car(caplog):
    pilot = OwnPilot(lambda c: c.R.d.update(prev_steer=1, meta=c.R.d.get("prev_steer", 0)), "noting")
    assert pilot(STATE)[ACCEL] == 0.2 and "c.R.d['prev_steer']" in caplog.text
    assert pilot(STATE).tolist() == make_controls(brake=1).tolist() and "asked for a restart" in caplog.text


def test_a_script_races_with_the_function_angles_and_controls_of_its_own_main_loop(tmp_path):
    pilot = from_source(tmp_path, SCRIPT + PLAIN)
    assert pilot.angles == STANDARD_ANGLES and pilot(STATE)[[ACCEL, GEAR, STEER]].tolist() == [0.5, 7, 0.75]
    (tmp_path / "snakeoil.py").write_text(SCRIPT)
    pilot = from_source(tmp_path, "import snakeoil" + MAIN.format("snakeoil.drive_example(C)"))
    assert pilot.angles == STANDARD_ANGLES and pilot(STATE)[STEER] == 0.25
    exec(SCRIPT, variables := {})
    assert OwnPilot(variables["drive_example"], "mine").angles == STANDARD_ANGLES


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (SCRIPT, "drive_example or drive_modular"),
        (SCRIPT + MAIN.format("drive_example(C)") + MAIN.format("drive_modular(C)"), "drive_example or drive_modular"),
        (SCRIPT + MAIN.format("robot.steer(C); drive_example(C)"), "no function drive"),
        (SCRIPT + "GAIN = 1" + PLAIN.replace("C = Client()", "C = Client(); GAIN = 2"), "sets up GAIN"),
        (SCRIPT + "def load(): pass" + PLAIN.replace("C = Client()", "C = Client(); load()"), "sets up load"),
        (SCRIPT + PLAIN.replace("C = Client()", "C = Client(); C.stage = 2"), "sets up C.stage"),
        ("def drive_example(c): pass" + MAIN.format("C.R.d['accel'] = 1"), "no function drive.*client:python"),
        (
            "import socket\nline = socket.socket(type=socket.SOCK_DGRAM)\nline.bind(('127.0.0.1', 0))\n"
            "try:\n    line.sendto(b'SCR(init)', line.getsockname())\nexcept Exception:\n    pass",
            "connects to a server as soon as it is run.*client:python",
        ),
    ],
)
def test_a_script_whose_driver_cannot_be_told_is_not_guessed_at(tmp_path, source, expected):
    with pytest.raises(racer.RacerError, match=expected):
        from_source(tmp_path, source)
