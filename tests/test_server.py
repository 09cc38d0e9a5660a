"""`racer serve`, as clients of the patched TORCS see it."""

import gzip
import importlib.util
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import DATA, ROOT, free_port, serving, udp

from sim_bridge.scr.codec import decode_state
from sim_bridge.scr.telemetry import FIELDS, Telemetry

RECORDINGS = sorted(Path(os.environ.get("SCR_RECORDINGS", DATA / "scr")).glob("*.log.gz"))
RANGE_FINDERS = ("track", "focus", "opponents")
FLAT_OUT = b"(accel 1)(gear 1.000)(focus 0 10 20)"


def identified(port):
    line = udp(port)
    line.send(b"SCR(init)")
    assert line.recv(99) == b"***identified***\0"
    return line


def drive(line, ticks, reply=FLAT_OUT):
    states = []
    for _ in range(ticks):
        states.append(decode_state(line.recv(9999)))
        line.send(reply)
    return states


@pytest.mark.parametrize("log", RECORDINGS, ids=lambda log: log.name)
def test_recorded_controls_give_the_patched_servers_states(log):
    race, ours, theirs = str(log).replace(".log.gz", ".race.xml"), [], []
    with (
        serving("--race", race, "--car", log.name.split(".")[0].split("_")[1], "--timeout-ms", 0) as (_, (port,)),
        udp(port) as line,
    ):
        for entry in gzip.decompress(log.read_bytes()).splitlines():
            if entry.startswith(b">"):
                line.send(entry[2:])
            elif entry.startswith(b"< ***"):
                assert line.recv(9999) == entry[2:] + b"\0"
            else:
                ours.append(decode_state(line.recv(9999)).data)
                theirs.append(decode_state(entry[2:]).data)
    ours, theirs = np.array(ours), np.array(theirs)
    for field in FIELDS:
        if field.scr_name in RANGE_FINDERS:
            assert np.mean(np.abs(ours - theirs)[:, field.columns] <= 0.05) >= 0.995, field.scr_name
        else:
            np.testing.assert_array_equal(ours[:, field.columns], theirs[:, field.columns], field.scr_name)


def test_the_unmodified_gym_torcs_client_laps_as_on_the_patched_torcs():
    folder = Path(importlib.util.find_spec("gym_torcs").origin).parent
    script = """
import snakeoil3_gym as snakeoil
client = snakeoil.Client()
while True:
    client.get_servers_input()
    if not client.so: break
    snakeoil.drive_example(client)
    client.respond_to_server()
print("lap", client.S.d["lastLapTime"])
"""
    with serving("--race", DATA / "scr/g-track-1_car1-trb1.race.xml") as (server, (port,)):
        client = subprocess.run(
            [sys.executable, "-c", script, "-p", str(port)], cwd=folder, capture_output=True, text=True, timeout=120
        )
        assert "lap 84.804" in client.stdout, client.stderr
        assert "84.804" in server.communicate(timeout=10)[0]


def test_meta_restarts_the_same_race_for_a_new_socket():
    with serving() as (_, (port,)):
        races = []
        for _ in range(3):
            with identified(port) as line:
                races.append([state.data for state in drive(line, 150)])
                line.recv(9999)
                line.send(b"(meta 1)")
                assert line.recv(99) == b"***restart***\0"
    np.testing.assert_array_equal(races[0], races[2])
    assert Telemetry(races[0][-1]).raced > 1


def test_bad_and_foreign_datagrams_are_counted_and_never_steer():
    bad = [b"(steer nan)", b"(steer 1e99)", b"(steer 1", b"\xff\xfe", b"", b"(steer 1)" + b" " * 2000, b"(steer 1x)"]
    with serving("--timeout-ms", 0) as (_, (port,)), identified(port) as line:
        clean = drive(line, 200)[-1]
    with serving("--timeout-ms", 0) as (server, (port,)), identified(port) as line, udp(port) as stranger:
        drive(line, 100)
        for datagram in bad:
            line.send(datagram)
        for datagram in (b"(steer 1)(accel 1)", b"(meta 1)", b"SCR(init)"):
            stranger.send(datagram)
        np.testing.assert_array_equal(drive(line, 100)[-1].data, clean.data)
        server.send_signal(signal.SIGINT)
        assert "dropped 7 garbled and 3 foreign" in server.communicate(timeout=10)[0]
        assert b"***shutdown***\0" in (line.recv(9999) for _ in range(2))


def test_after_the_timeout_the_old_controls_repeat():
    with serving("-t", 2000) as (_, (port,)), identified(port) as line:
        drive(line, 5)
        speeds = [decode_state(line.recv(9999)).speed_x for _ in range(150)]
    assert speeds[-1] > 10


def test_ten_cars_sit_on_consecutive_ports_among_robots():
    first = 20000 + os.getpid() % 500 * 10
    with serving("--cars", 10, "--port", first, "--opponents", "berniw") as (_, ports):
        assert ports == list(range(first, first + 10))
        lines = [identified(port) for port in ports]
        states = [decode_state(line.recv(9999)) for line in lines]
    assert [state.position for state in states] == list(range(1, 11))
    assert states[-1].opponents[:9].min() < 30  # the robot, behind


def test_nofuel_and_nodamage():
    finals = {}
    for flags in ((), ("-nofuel", "-nodamage")):
        with serving(*flags) as (_, (port,)), identified(port) as line:
            finals[flags] = drive(line, 900)[-1]  # straight into the first wall
    plain, spared = finals.values()
    assert plain.fuel < 94 == spared.fuel
    assert plain.damage > 0 and spared.damage > 0  # still reported, as by the patched TORCS


def test_a_parked_car_is_eliminated_unless_nolaptime():
    ticks = int((84.5 + 2058 / 10) / 0.02) + 500
    for flags, ends in (((), True), (("-nolaptime",), False)):
        with serving(*flags) as (server, (port,)), identified(port) as line:
            for _ in range(ticks):
                if ended := line.recv(9999).startswith(b"***shutdown"):
                    assert "eliminated" in server.communicate(timeout=20)[0]
                    break
                line.send(b"(brake 1)")
        assert ended == ends


def test_noise_has_the_patched_spread_and_follows_its_seed():
    def ranges(*flags):
        with serving(*flags) as (_, (port,)), identified(port) as line:
            return np.array([state.ranges for state in drive(line, 45)])

    clean, noisy = ranges(), ranges("-noisy", "--seed", 3)
    assert np.std(noisy / clean) == pytest.approx(0.1, rel=0.15)
    np.testing.assert_array_equal(noisy, ranges("-noisy", "--seed", 3))
    assert (noisy != ranges("-noisy", "--seed", 4)).any()


def test_a_busy_port_is_refused(refused):
    with udp() as holder:
        assert "is busy" in refused("serve", "--port", holder.getsockname()[1])


def test_race_files_as_people_save_them(refused, tmp_path):
    text = (DATA / "scr/aalborg_car1-trb1_off-track.race.xml").read_text()
    (tmp_path / "my race.xml").write_bytes(
        b"\xef\xbb\xbf" + text.replace("\n", "\r\n").replace("aalborg", "Aalborg").encode()
    )
    with serving("--race", tmp_path / "my race.xml") as (_, (port,)), identified(port) as line:
        assert drive(line, 1)[0].from_start == 2562.52
    for broken, cause in (
        (text[:400], "not valid XML"),
        (text.replace('"module" val="scr_server', '"module" val="human'), "human"),
        (text.replace("aalborg", "alborg"), "aalborg"),
    ):
        (tmp_path / "broken.xml").write_text(broken)
        assert cause in refused("serve", "--race", tmp_path / "broken.xml", "--port", free_port())


def test_the_parser_survives_fuzzing_under_sanitizers(tmp_path):
    native = ROOT / "sim_bridge/native"
    flags = "-O1 -Wall -Werror -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all".split()
    subprocess.run(
        [
            "gcc",
            *flags,
            f"-I{native}",
            ROOT / "tests/fuzz_parser.c",
            native / "scr_text.c",
            "-lm",
            "-o",
            tmp_path / "fuzz",
        ],
        check=True,
    )
    done = subprocess.run([tmp_path / "fuzz"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all(int(count) > 100 for count in done.stdout.split()[:3])  # it reached every kind of verdict
