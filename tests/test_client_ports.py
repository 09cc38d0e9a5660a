"""Clients with a port built in. A free port stands in for 3001, so that tests can run side by side."""

import shlex
import sys
from contextlib import closing

import numpy as np
import pytest
from helpers import free_port, udp

import racer
from sim_bridge.pilots import client, client_ports
from sim_bridge.pilots.client import ClientPilot, client_name, client_words
from sim_bridge.scr.telemetry import ACCEL, COLUMN_COUNT, Telemetry

STATE = Telemetry(np.zeros(COLUMN_COUNT))
# Like the league's scripts, it gives up after a few greetings.
CLIENT = """
import socket, sys, time
line = socket.socket(type=socket.SOCK_DGRAM)
{start}
line.settimeout(1)
for attempt in range(6):
    line.sendto(b"SCR(init)", ("127.0.0.1", {port}))
    try:
        line.recv(99)
        break
    except OSError:
        pass
else:
    sys.exit(9)
line.settimeout(None)
while b"shutdown" not in (state := line.recv(2000)):
    angle = float(state.split()[1].partition(b")")[0])
    line.sendto({reply} % (3 * angle), ("127.0.0.1", {port}))
"""


@pytest.fixture(autouse=True)
def usual(monkeypatch):
    monkeypatch.setattr(client_ports, "VTORCS_PORT", free_port())
    monkeypatch.setattr(client_ports, "SCR_PORT", port := free_port())
    return port


@pytest.fixture
def command(tmp_path):
    def write(port, *arguments, start="", reply=b"(accel 0.25)(steer %f)"):
        (file := tmp_path / "league.py").write_text(CLIENT.format(port=port, start=start, reply=reply))
        return shlex.join([sys.executable, str(file), *arguments])

    return write


def test_a_client_without_a_port_races_on_the_usual_one(command, usual):
    (result,) = racer.evaluate(f"client:{command(usual)}", track="e-track-5", laps=1, robots=False)
    assert result["finished"] and result["driver"] == "league"
    client.bind("127.0.0.1", usual).close()  # it is free again


def test_a_client_that_ignores_its_port_is_answered_on_the_usual_one(command, usual, caplog):
    pilot = ClientPilot(client_words(command(usual, "-p", "{port}")), "deaf")
    with pilot.started():
        assert pilot(STATE)[ACCEL] == 0.25 and f"races on its own, {usual}" in caplog.text


@pytest.mark.parametrize("arguments", [(), ("{port}",)])
def test_a_second_client_on_the_usual_port_is_refused_before_it_gives_up(command, usual, arguments):
    first, second = (ClientPilot(client_words(command(usual, *arguments)), name) for name in ("one", "two"))
    with first.started(), pytest.raises(racer.RacerError, match=f"two .* {usual}, on which one"), second.started():
        pass


def test_a_busy_usual_port_is_named(command, usual):
    pilot = ClientPilot(client_words(command(usual)), "mine")
    expected = f"mine .* port {usual}, but another program holds"
    with closing(client.bind("127.0.0.1", usual)), pytest.raises(racer.RacerError, match=expected), pilot.started():
        pass


def test_another_fixed_port_is_named_with_the_way_out(command, refused):
    message = " ".join(refused("evaluate", f"client:{command(port := free_port(), '{port}')}", "--no-robots").split())
    assert f"greets port {port}" in message and f"racer serve --port {port}" in message and "{port}" not in message


def test_a_slow_client_gets_a_hint_and_its_time(command, usual, monkeypatch, caplog):
    monkeypatch.setattr(client, "HINT_PATIENCE", 0.1)
    with ClientPilot(client_words(command(usual)), "first").started():
        slow = command("int(sys.argv[1])", "{port}", start="line.bind(('127.0.0.1', 0)); time.sleep(1)")
        with (pilot := ClientPilot(client_words(slow), "slow")).started():
            assert pilot(STATE)[ACCEL] == 0.25
    assert "may have a fixed port" in caplog.text and "racer serve" in caplog.text and "{port}" not in caplog.text


def test_a_silent_client_is_told_its_real_port(command, usual, monkeypatch):
    monkeypatch.setattr(client, "GREETING_PATIENCE", 0.3)
    pilot = ClientPilot(client_words(command(usual, start="time.sleep(99)")), "mute-2")
    with pytest.raises(racer.RacerError, match=f"mute-2 sent no greeting .* port {usual}"), pilot.started():
        pass


def test_a_leftover_client_does_not_take_the_seat(command, usual, monkeypatch):
    listen = ClientPilot._listen
    with closing(udp()) as leftover:

        def greeted_at_once(pilot):
            line = listen(pilot)
            leftover.sendto(b"SCR(init)", line.getsockname())
            return line

        monkeypatch.setattr(ClientPilot, "_listen", greeted_at_once)
        with (pilot := ClientPilot(client_words(command(usual)), "mine")).started():
            assert pilot(STATE)[ACCEL] == 0.25


def test_a_misspelt_control_is_named(command, usual, caplog):
    with (pilot := ClientPilot(client_words(command(usual, reply=b"(accel 1)(steering %f)")), "typo")).started():
        pilot(STATE)
    assert "typo sends 'steering'" in caplog.text


def test_commands_are_checked_and_named():
    with pytest.raises(racer.RacerError, match=r"has \{PORT\}"):
        client_words("true --port {PORT}")
    assert client_name(["python", "-m", "team.racer", "{port}"]) == "racer"
