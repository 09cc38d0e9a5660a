"""Our drivers and environment on other people's servers."""

import gc
import json
import shutil
import subprocess
import sys
import time
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from dialects import Patched
from helpers import ROOT, TINY, alive, family, free_port, serving, udp

import racer
from sim_bridge.errors import RacerError
from sim_bridge.pilots.pilot import Pilot
from sim_bridge.pilots.scripted import ScriptedPilot
from sim_bridge.scr.client import ScrClient, parse_address
from sim_bridge.scr.telemetry import make_controls

AHEAD = np.array([0, 1], np.float32)


def connected(server, **options):
    client = ScrClient(parse_address(server.address), Pilot.angles, **options)
    client.connect()
    return closing(client)


def drive(client, ticks):
    pilot, states = ScriptedPilot(), []
    for _ in range(ticks):
        states.append(client.receive())
        client.send(pilot(states[-1]))
    return states


def true_lag(client):
    """Ticks by which a change of gear comes late, measured apart from the client's own probe."""
    for _ in range(15):
        client.receive()
        client.send(make_controls(gear=1))
    for lag in range(-1, 9):
        gear = client.receive().gear
        client.send(make_controls(gear=4))
        if gear == 4:
            return lag


def test_without_the_module_a_driver_laps_a_remote_server_as_it_does_locally(tmp_path):
    for folder in ("racer", "sim_bridge", "models"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.so"))
    like_windows = """
import os, select, signal, socket, sys
import filelock, gymnasium, psutil, rich.live, serial, tyro
for module in ("fcntl", "termios", "resource", "pty", "tty"): sys.modules[module] = None
del os.fork, os.memfd_create, select.poll, signal.SIGKILL, socket.MSG_DONTWAIT, socket.AF_UNIX
from racer.cli import main
main()
assert "torch" not in sys.modules
"""

    def run(*arguments):
        return subprocess.run(
            [sys.executable, "-c", like_windows, *arguments], cwd=tmp_path, capture_output=True, text=True
        )

    local = racer.evaluate("g-track-1", laps=2, robots=False)[0]
    with serving("--laps", 2) as (_, (port,)):
        done = run("evaluate", "g-track-1", "--connect", f"localhost:{port}", "--laps", "2", "--json")
    assert done.returncode == 0, done.stderr
    remote = json.loads(done.stdout)
    assert remote["finished"] and remote["best_lap"] == pytest.approx(local["best_lap"], rel=0.005)
    assert remote["laps"][0]["valid"] is None and remote["robot_best_lap"] is None
    message = run("evaluate", "g-track-1").stderr
    assert "without its TORCS module" in message and "--connect" in message


@pytest.mark.parametrize("pause", [0, 0.002], ids=["console", "window"])
@pytest.mark.parametrize("upset", ["late reply", "second init"])
def test_the_client_gets_back_in_step(upset, pause):
    with Patched(timeout=0.3, pause=pause) as server, connected(server) as client:
        drive(client, 100)
        assert (true_lag(client), client.misses) == (0, 0)
        client.receive()
        if upset == "late reply":
            time.sleep(0.35)
        else:
            client.write(b"SCR(init)")
        client.write(b"(accel 0.2)")  # past the client's own guard, as when it is descheduled just before sending
        drive(client, 200)
        assert (true_lag(client), client.lag) == (0, 0)
        assert client.misses > 0


def test_lost_doubled_and_reordered_states():
    with Patched(timeout=0.02, faults=0.02) as server, connected(server) as client:
        states = drive(client, 1000)
    assert (np.diff([state.lap_time for state in states]) > 0).all()
    assert client.dropped > 10 and client.misses > 10
    assert states[-1].raced > 200 and states[-1].damage == 0


def test_vtorcs_ticks_and_pictures(caplog):
    with (
        Patched(vtorcs=True) as server,
        gymnasium.make("sim_bridge/Torcs-v0", connect=server.address, observation=("camera", "classic")) as env,
    ):
        env.reset()
        for _ in range(22):
            observation, *_, info = env.step(np.array([0, -0.1], np.float32))
        assert info["seconds"] == pytest.approx(22 * 0.21, rel=0.06)
        assert (observation["image"] == 200).all() and env.unwrapped.telemetry.extra["totalDistFromStart"] == 0
    assert caplog.text.count("too slowly") == 1


def test_one_reset_sends_one_restart():
    with Patched() as server, gymnasium.make("sim_bridge/Torcs-v0", connect=server.address) as env:
        for restarts in range(4):
            first, _ = env.reset()
            assert server.restarts == restarts
            for _ in range(20):
                moved = env.step(AHEAD)[0]
            assert first[21] < 0.01 < moved[21]


def test_a_launch_command_covers_the_crash_on_restart(caplog):
    port = free_port()
    launch = f'"{sys.executable}" "{ROOT}/tests/dialects.py" {port}'
    earlier = set(family())  # such as multiprocessing's resource tracker, from another test
    with gymnasium.make("sim_bridge/Torcs-v0", connect=f"127.0.0.1:{port}", launch=launch) as env:
        started = set()
        for _ in range(3):
            env.reset()
            started |= set(family()) - earlier
            assert env.step(AHEAD)[4]["seconds"] > 0
    assert caplog.text.count("console mode") == 1
    assert len(started) >= 6 and not any(map(alive, started))


def test_a_launch_never_attaches_to_a_stranger(refused):
    with udp() as holder:
        assert "is busy" in refused(
            "evaluate", "scripted", "--connect", holder.getsockname()[1], "--launch", sys.executable
        )


def test_no_server(refused):
    assert "stock TORCS has no SCR server; try `racer serve`" in refused(
        "evaluate", "scripted", "--connect", free_port()
    )


def test_a_server_that_falls_silent():
    with Patched(timeout=0.05) as server, connected(server, patience=0.5) as client:
        drive(client, 5)
        server.silent = True
        with pytest.raises(RacerError, match=r"fell silent.*eliminated"):
            drive(client, 5)


def test_a_map_of_another_track_is_warned_of(caplog):
    with (
        Patched(track="g-track-2") as server,
        gymnasium.make("sim_bridge/Torcs-v0", connect=server.address, observation=("motion", "lookahead")) as env,
    ):
        env.reset()
        for _ in range(40):  # over the line
            env.step(AHEAD)
    assert "lap is 3186 m" in caplog.text and "g-track-1 is 2058 m" in caplog.text


def test_training_keeps_learning_and_garbage_collection_out_of_episodes(tmp_path, monkeypatch):
    from racer.algorithms.td3 import Td3

    events, send, connect, update = [], ScrClient.send, ScrClient.connect, Td3.finish_update
    monkeypatch.setattr(
        ScrClient, "send", lambda *call: (events.append("g" if gc.isenabled() else "s"), send(*call))[1]
    )
    monkeypatch.setattr(ScrClient, "connect", lambda *call: (events.append("c"), connect(*call))[1])
    monkeypatch.setattr(Td3, "finish_update", lambda *call: (events.append("u"), update(*call))[1])
    with Patched() as server:
        run = racer.train("classic", connect=server.address, steps=400, out=tmp_path / "run", net=TINY["net"])
    order = "".join(events)
    assert run.steps >= 400 and "suu" in order and "uuc" in order
    assert "us" not in order and "g" not in order
