"""Races with other people's clients in them, and TORCS's own rules."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from helpers import family, serving, udp

from racer.cli import main
from racer.racing.entrants import entrant_of
from racer.racing.runner import LocalRunner, RaceSettings
from sim_bridge.pilots.pilot import Pilot
from sim_bridge.pilots.scripted import ScriptedPilot
from sim_bridge.scr.client import ScrClient
from sim_bridge.scr.codec import decode_state
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.torcs.results import Lap, Result, after_penalties


def greeted(port, greeting=b"SCR(init)"):
    line = udp(port)
    line.send(greeting)
    assert line.recv(99) == b"***identified***\0"
    return line


def scripted_client(port):
    with closing(ScrClient(("127.0.0.1", port), Pilot.angles, patience=60)) as client:
        client.connect()
        pilot = ScriptedPilot()
        while (state := client.receive()) is not None:
            client.send(pilot(state))


@pytest.mark.slow
def test_two_clients_and_a_robot_finish_one_race_with_ours_first(capsys):
    race = ("--cars", 2, "--laps", 1, "--opponents", "bt", "--timeout-ms", 0)
    with serving(*race) as (server, ports), ThreadPoolExecutor() as threads:
        other = threads.submit(scripted_client, ports[1])
        main(["evaluate", "g-track-1", "--connect", str(ports[0]), "--laps", "1", "--json"])
        standings, notes = server.communicate(timeout=60)
        other.result()
    assert json.loads(capsys.readouterr().out)["finished"] and "Restarted" not in notes
    rows = [row.split() for row in standings.splitlines() if row.strip().endswith("finished")]
    assert [row[1:3] for row in rows] == [["port", str(ports[0])], ["bt", "1"], ["port", str(ports[1])]]


def test_clients_come_in_any_order_under_any_id_and_one_that_leaves_holds_up_no_other():
    with serving("--cars", 2, "--timeout-ms", 700) as (server, ports):
        greeted(ports[1]).close()
        with greeted(ports[0], b"championship2011(init -90 0 90)") as staying:
            started = time.monotonic()
            for _ in range(100):
                staying.recv(9999)
                staying.send(b"(accel 1)")
            assert time.monotonic() - started < 20
            left, skipped = server.stderr.readline(), server.stderr.readline()  # the last state gets no reply
    assert f"port {ports[1]} has left" in left
    assert f"port {ports[0]} did not reply in 700 ms" in skipped and "--timeout-ms 10" in skipped


def test_serve_stands_in_for_vtorcs():
    with serving("-vision", "--timeout-ms", 100) as (server, (port,)):
        with greeted(port) as line:
            states = []
            for _ in range(8):
                states.append(decode_state(line.recv(65535)))
                line.send(b"(accel 1)")
        assert not [child for child in family(server.pid) if "torcs" in child.name()]
        with closing(ScrClient(("127.0.0.1", port), Pilot.angles)) as next_script:
            next_script.connect(10)
            assert next_script.receive().lap_time == pytest.approx(0, abs=0.01)
    assert [float(state.lap_time) for state in states] == pytest.approx(np.arange(8) * 0.2, abs=0.01)
    assert states[-1].speed_x > 5 and states[-1].fuel == 94 and "totalDistFromStart" in states[-1].extra
    assert states[0].extra["img"].shape == (12288,) and states[0].extra["img"].std() > 10


def test_time_penalties_decide_the_standings():
    def result(position, laps, penalty, outcome="finished"):
        return Result(tuple(Lap(time, True) for time in laps), outcome, 0, 200.0, position, penalty)

    on_the_road = [result(2, (50, 51), 0), result(1, (50, 50), 3), result(3, (50, 52), 1.5), result(4, (70,), 0)]
    assert [car.position for car in after_penalties(on_the_road)] == [1, 2, 3, 4]
    lapped = [result(1, (50, 50), 45), result(2, (70,), 0), result(3, (40,), 0, "wrecked")]
    assert [car.position for car in after_penalties(lapped)] == [2, 1, 3]


def test_a_pit_stop_does_not_end_a_robots_recording():
    runner = LocalRunner([entrant_of("robot:bt")], "g-track-1", RaceSettings(4))
    thirsty = (
        '<params name="x"><section name="Races"><section name="1"><attstr name="name" val="R"/></section></section>'
    )
    thirsty += '<section name="R"><attnum name="fuel consumption factor" val="2.3"/></section></params>'
    object.__setattr__(runner.race, "template", thirsty)
    states = Telemetry(runner.run().followed.states)
    assert np.diff(states.fuel).max() > 1 and states.laps[-1] == 4
