"""Our client keeps the real patched servers alive, and counts all its laps on them."""

import json
import signal
import sys
from contextlib import closing

import numpy as np
import pytest
from helpers import alive, background, family, slow, until
from patched_server import WindowsServer

import racer
from racer.cli import main
from racer.racing.entrants import entrant_of
from sim_bridge.engines.connection import Connection
from sim_bridge.engines.hosts import remote_host
from sim_bridge.envs.single import TorcsEnv
from sim_bridge.errors import RacerError, TorcsFault
from sim_bridge.scr.client import ScrClient
from sim_bridge.scr.rays import SAFE_ANGLES, Swerve
from sim_bridge.scr.telemetry import FOCUS, make_controls
from sim_bridge.torcs.catalog import find_robot

CLIENT = """
import sys, time
from sim_bridge.scr.client import ScrClient
from sim_bridge.scr.telemetry import make_controls
client = ScrClient(("127.0.0.1", int(sys.argv[1])), range(-90, 91, 10))
client.connect()
client.receive()
print(flush=True)
time.sleep(60)
"""


def drive(server, driver, angles=None, focus=None, patience=30):
    """To the end of the race. Gives the states."""
    pilot, states = entrant_of(driver).remote_pilot(server.race.track.name, ""), []
    with (
        pilot.started(),
        closing(ScrClient(("127.0.0.1", server.port), angles or pilot.angles, patience=patience)) as client,
    ):
        client.connect()
        while (state := client.receive()) is not None:
            states.append(state)
            controls = pilot(state).copy()
            controls[FOCUS] = controls[FOCUS] if focus is None else focus
            client.send(controls)
    return states


def shared_race(**options):
    return WindowsServer(company=[find_robot("bt", "car1-trb1")], **options)


def keepers():
    return [child for child in family() if alive(child) and "-S" in child.cmdline()]


@pytest.mark.parametrize("driver", ["allrounder", slow("scripted")])
def test_a_driver_that_reads_its_range_finders_passes_the_fatal_place(driver):
    with WindowsServer("e-track-1", until=1100) as server:
        states = drive(server, driver)
    assert server.outcome() == "alive" and states[-1].raced > 1090 and states[-1].damage == 0
    assert np.min([state.ranges for state in states if state.from_start < 1100]) >= 0  # it stays on the road


def test_without_the_swerve_it_would_not(monkeypatch):
    monkeypatch.setattr(Swerve, "steered", lambda self, state, controls: controls)
    with WindowsServer("e-track-1", until=1100) as server, pytest.raises(TorcsFault):
        drive(server, "allrounder", patience=2)
    assert server.outcome().startswith("a ray")


@pytest.mark.parametrize("focus", [None, 3])
def test_the_focus_rays_look_away_and_the_driver_gets_no_false_reading(focus):
    with WindowsServer("e-track-1", until=1100) as server:
        states = drive(server, "e-track-1", SAFE_ANGLES, focus)
    assert server.outcome() == "alive"
    readings = [(state.from_start, state.focus[2]) for state in states if state.focus[0] >= 0 and state.raced > 30]
    assert not [place for place, _ in readings if 730 < place < 800]
    assert [place for place, _ in readings if place < 720] and [place for place, _ in readings if place > 810]


def test_a_last_lap_without_a_state_after_it_is_timed_as_by_the_server():
    with WindowsServer() as server:
        last = drive(server, "g-track-1")[-1]
    assert last.laps == 1 and [float(last.last_lap_time)] == pytest.approx(server.laps, abs=0.0021)


@pytest.mark.parametrize("metres", [24, 60])
def test_a_race_that_ends_at_the_first_crossing_or_in_mid_lap_has_no_lap(metres):
    with WindowsServer(until=metres + 1) as server:
        assert drive(server, "g-track-1")[-1].laps == 0


@pytest.mark.parametrize("ticks", [0, 200])
def test_a_client_that_leaves_a_shared_race_parks_its_car_and_keeps_its_port_open(ticks):
    with shared_race() as server:
        with closing(ScrClient(("127.0.0.1", server.port), SAFE_ANGLES)) as client:
            client.connect()
            for _ in range(ticks):
                client.receive()
                client.send(make_controls(accel=1))
        until(lambda: server.ticks > ticks + 100 or server.death)
        assert not server.death and b"(brake 1)" in server.replies[-1]
        server.until = -1e9
        assert server.outcome() == "alive" and not server.restarts
        until(lambda: not keepers())


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_so_does_one_that_is_ended(ending):
    with shared_race() as server, background(sys.executable, "-c", CLIENT, server.port) as client:
        client.stdout.readline()
        (keeper,) = family(client.pid)
        client.send_signal(ending)
        client.communicate(timeout=10)  # the keeper holds none of its pipes
        until(lambda: server.ticks > 100 or server.death)
        assert not server.death
    until(lambda: not alive(keeper), 10)  # its server has gone


def test_nothing_stays_behind_after_a_race_alone_or_one_that_has_ended():
    with shared_race(until=30) as server:
        drive(server, "g-track-1")
        assert not keepers()
    with WindowsServer() as server, closing(ScrClient(("127.0.0.1", server.port), SAFE_ANGLES)) as client:
        client.connect()
        client.receive()
        client.close()
        assert not keepers()


def test_evaluate_counts_the_lap_that_has_no_state_after_it(capsys):
    with WindowsServer() as server:
        main(["evaluate", "g-track-1", "--connect", server.address, "--json"])
    summary = json.loads(capsys.readouterr().out)
    assert summary["finished"] and [lap["time"] for lap in summary["laps"]] == pytest.approx(server.laps, abs=0.0021)


def test_leaving_while_the_race_waits_for_others_neither_restarts_nor_ends_it():
    with shared_race() as server:
        server.may_start.clear()
        with closing(Connection(remote_host(server.address), SAFE_ANGLES)) as connection:
            connection.launch()
            connection.join()
        server.may_start.set()
        until(lambda: server.ticks > 100 or server.ended.is_set())
        assert not (server.death or server.restarts)


def test_a_driver_that_fails_in_a_shared_race_leaves_the_server_running():
    def failing(state):
        return make_controls(accel=1 / int(state.lap_time < 1))

    with shared_race() as server:
        with pytest.raises(RacerError, match="ZeroDivisionError"):
            racer.evaluate(failing, connect=server.address)
        until(lambda: server.ticks > 300 or server.ended.is_set())
        assert not (server.death or server.restarts)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    main(["export", "e-track-1", "--out", str(file := tmp_path_factory.mktemp("export") / "driver.py")])
    return [sys.executable, "-I", file]


def test_an_export_drives_on_after_its_steps_among_other_cars_and_spares_the_server(exported):
    with (
        shared_race(track="e-track-1", until=850) as server,
        background(*exported, "-p", server.port, "-m", 100) as run,
    ):
        assert "Driving on" in run.communicate(timeout=120)[0] and run.returncode == 0
        assert server.outcome() == "alive" and not server.restarts and server.ticks > 500
    assert not [angle for angle in server.angles if -4 < angle < 12]


@pytest.mark.parametrize(("observation", "is_safe"), [(("motion", "lookahead"), True), (("motion", "ranges"), False)])
def test_a_connected_environment_asks_for_safe_rays_unless_it_reads_them(observation, is_safe):
    with WindowsServer() as server, closing(TorcsEnv(connect=server.address, observation=observation)) as env:
        env.reset()
        assert (tuple(server.angles) == SAFE_ANGLES) == is_safe
