"""Drivers that are a Python file or an SCR program."""

import json
import shlex
import sys
from contextlib import closing

import numpy as np
import pytest
from helpers import ROOT, alive, background, family, serving, udp, until

import racer
from racer.cli import main
from sim_bridge.pilots.own import OwnPilot
from sim_bridge.scr.codec import decode_state
from sim_bridge.scr.server_codec import STANDARD_ANGLES, decode_controls, decode_init, encode_state

PYTHON, CLIENT = shlex.quote(sys.executable), ROOT / "examples/scr_client.py"
SHORT = {"track": "e-track-5", "laps": 1, "robots": False}
GREETING = """
import socket, sys, time
line = socket.socket(type=socket.SOCK_DGRAM); line.connect(("127.0.0.1", int(sys.argv[1]))); line.send(b"SCR(init)")
line.recv(99); line.recv(2000)
"""


def client(tmp_path, code):
    (file := tmp_path / "my client; $HOME.py").write_text(code)
    return f"client:{PYTHON} {shlex.quote(str(file))} {{port}}"


def test_a_client_whose_script_is_missing_is_told_so(refused):
    assert "There is no file blue/gone.py" in refused("evaluate", f"client:{PYTHON} -u blue/gone.py {{port}}")


def test_a_client_drives_the_lap_that_it_drives_on_the_server():
    with (
        serving("--track", "e-track-5", "--laps", 1, "--json") as (server, (port,)),
        background(sys.executable, CLIENT, port),
    ):
        served = json.loads(server.communicate(timeout=60)[0])["standings"][0]
    (result,) = racer.evaluate(f"client:{PYTHON} {CLIENT} {{port}}", **SHORT)
    assert (result["driver"], result["laps"], result["finished"]) == ("scr_client", served["laps"], True)
    assert not [child for child in family() if alive(child) and str(CLIENT) in child.cmdline()]


def test_each_car_of_a_file_has_its_own_globals_and_its_prints_leave_the_json_alone(tmp_path, capsys):
    (tmp_path / "helper_of_mine.py").write_text((ROOT / "examples/mine.py").read_text())
    (file := tmp_path / "Mine.py").write_text(
        "import helper_of_mine\nclock = -9\n"
        "def drive(state):\n    global clock\n    assert state.lap_time != clock\n"
        "    if clock == -9: print('hello')\n    clock = state.lap_time\n    return helper_of_mine.drive(state)\n"
    )
    race = ["--opponents", str(file), "bt", "--grid", "2", "--track", "e-track-5", "--laps", "1"]
    main(["evaluate", str(file), *race, "--no-robots", "--json"])
    output = capsys.readouterr()
    standings = json.loads(output.out)["standings"]
    assert {row["driver"]: row["outcome"] for row in standings[:2]} == {"Mine": "finished", "Mine 2": "finished"}
    assert output.err.count("hello") == 2


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (
            "def gear(state):\n    return 1 // 0\ndef drive(state):\n    return gear(state)",
            ["line 4, in drive", "line 2, in gear", "ZeroDivision"],
        ),
        ("def drive(state)\n    pass", ["line 1", "SyntaxError"]),
        ("import sys\nsys.exit(3)", ["line 2", "SystemExit"]),
        ("def drive():\n    pass", ["takes a Telemetry"]),
        ("def drive(state):\n    return {'throttle': 1}", ["returned {'throttle': 1}", "accel"]),
        ("angles = [0, 1]\ndef drive(state): pass", ["19 numbers"]),
        ("speed = 1", ["no function drive(state)", "client:python"]),
    ],
)
def test_a_mistake_in_a_file_shows_its_own_traceback(refused, tmp_path, code, expected):
    (tmp_path / "mine.py").write_text(code)
    message = refused("evaluate", "mine.py", "--no-robots")
    assert all(text in message for text in expected) and str(ROOT / "racer") not in message


@pytest.mark.parametrize(
    ("code", "expected"),
    [("raise SystemExit(7)", "status 7 before the race"), (GREETING + "raise SystemExit(5)", "status 5 in mid-race")],
)
def test_a_client_that_fails_ends_the_race_with_its_status(refused, tmp_path, code, expected):
    assert expected in refused("evaluate", client(tmp_path, code), "--no-robots")


def test_a_silent_client_is_ended_with_its_children(tmp_path, monkeypatch):
    monkeypatch.setattr("sim_bridge.pilots.client.REPLY_PATIENCE", 0.05)
    code = "import subprocess; subprocess.Popen(['sleep', '987'])" + GREETING + "time.sleep(99)"
    seen = []

    def watching(state):
        seen.extend(child for child in family() if alive(child) and child.cmdline() == ["sleep", "987"])
        return {}

    with pytest.raises(racer.RacerError, match="has not answered 10 states"):
        racer.evaluate(watching, opponents=[client(tmp_path, code)], **SHORT)
    assert seen and until(lambda: not any(map(alive, seen)), 5)


def test_commands_that_cannot_work_are_refused(refused):
    assert "Quote the whole" in refused("evaluate", "client:python", "--no-robots")
    assert "names no program" in refused("evaluate", "client:no-such-program {port}")
    assert "There is no file absent.py" in refused("evaluate", "absent.py")
    assert "can only race" in refused("export", "client:true {port}")


def test_a_relayed_state_is_the_servers_own_text():
    with serving("--opponents", "bt") as (_, (port,)), closing(udp(port)) as line:
        line.send(b"SCR(init)")
        line.recv(99)
        datagram = line.recv(2000)
    assert encode_state(decode_state(datagram)) == datagram


def test_requests_are_read_as_the_server_reads_them():
    assert decode_init(b"champ(init 1 2)\0") == STANDARD_ANGLES and decode_init(b"(accel 1)") is None
    assert decode_init(b"SCR(init" + b" 2.5" * 19 + b")") == (2.5,) * 19
    controls = decode_controls(b"(gear 2.000)(focus -10 0 10)(horn 1)(steer -0.5)\0")
    np.testing.assert_array_equal(controls, [0, 0, 2, -0.5, 0, -10, 0])
    assert all(decode_controls(text) is None for text in (b"", b"(accel nan)", b"(accel x)", b"(accel)", b"(horn 1)"))


def test_angles_may_be_any_iterable():
    assert OwnPilot(print, "mine", range(-90, 91, 10)).angles == STANDARD_ANGLES
