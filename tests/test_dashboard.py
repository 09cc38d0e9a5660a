import json
import os
import re
import select
import signal
import struct
import sys
import time
import tty
from contextlib import suppress
from dataclasses import replace
from glob import glob
from types import SimpleNamespace

import pytest
from helpers import RACER, background, udp, until
from hypothesis import given
from hypothesis import strategies as st
from lcd_emulator import Lcd

import racer
from sim_bridge.dashboard.commands import BLANK, COMMAND_SETS
from sim_bridge.dashboard.feed import Reading
from sim_bridge.dashboard.packet import Receiver, encode
from sim_bridge.dashboard.pages import render
from sim_bridge.dashboard.panel import Panel

READING = Reading("car1-ow1", "Träck|\x01þ", 3, 4, 12345, 18700, 214.6, 1, 0.25, -0.5, 0.07, 12.345, 65.968)
PAGES = [
    ("██████████▌     ", "4 12345r 215km/h"),
    ("Thr 100  Brk  25", "St R 50  Clu   7"),
    ("Lap  3  0:12.345", "Last    1:05.968"),
    ("car1-ow1        ", "Track???        "),
]
both_sets = pytest.mark.parametrize("commands", COMMAND_SETS)


class Device:
    """The far end of a real pty, behind a name that stays the same when it is plugged in again."""

    def __init__(self, path, commands):
        self.path, self.commands = path, commands
        self.plug_in()

    def plug_in(self):
        self.master, self.slave = os.openpty()
        tty.setraw(self.slave)
        self.lcd = Lcd(self.commands)
        self.path.symlink_to(os.ttyname(self.slave))

    def unplug(self):
        self.path.unlink()
        os.close(self.master), os.close(self.slave)

    def rows(self):
        while select.select([self.master], [], [], 0)[0]:
            self.lcd.feed(os.read(self.master, 4096))
        return self.lcd.rows


@both_sets
def test_every_page_over_a_pty(tmp_path, commands):
    device, source = Device(tmp_path / "lcd", commands), SimpleNamespace(reading=lambda: READING)
    with Panel(source, str(device.path), commands):
        for page in PAGES:
            until(lambda page=page: device.rows() == page, 10)
            sent = device.lcd.received
            time.sleep(0.3)
            assert device.rows() == page and device.lcd.received == sent  # nothing changed, so nothing is sent
            os.write(device.master, b"A")
        until(lambda: device.rows() == (time.strftime("    %H:%M:%S    "), time.strftime("   %Y-%m-%d   ")), 10)
    assert device.lcd.definitions == 5


@pytest.mark.parametrize(
    ("commands", "driver", "options"),
    [("matrix-orbital", "MtxOrb", "Type=lcd\nSpeed=9600"), ("serlcd", "hd44780", "ConnectionType=lcdserializer")],
)
def test_the_emulator_agrees_with_lcdproc(tmp_path, commands, driver, options):
    device, config = Device(tmp_path / "lcd", commands), tmp_path / "LCDd.conf"
    drivers = glob("/usr/lib/*/lcdproc/")[0]
    with udp() as probe:
        port = probe.getsockname()[1]
    config.write_text(
        f"[server]\nDriverPath={drivers}\nDriver={driver}\nBind=127.0.0.1\nPort={port}\nUser=nobody\nHeartbeat=off\n"
        'Hello="Gear 4  215 km/h"\nHello="  second row"\n'
        f"[{driver}]\nDevice={device.path}\nSize=16x2\n{options}\n"
    )
    with background("/usr/sbin/LCDd", "-f", "-c", config):
        until(lambda: device.rows() == ("Gear 4  215 km/h", "  second row    "), 20)
    assert device.lcd.received > 20


def test_an_unplugged_or_stalled_device_is_picked_up_again(tmp_path, caplog):
    device = Device(tmp_path / "lcd", "serlcd")
    with Panel(SimpleNamespace(reading=lambda: READING), str(device.path), "serlcd") as panel:
        until(lambda: device.rows() == PAGES[0], 10)
        device.unplug()
        until(lambda: "picked up again" in caplog.text, 10)
        device.plug_in()
        until(lambda: device.rows() == PAGES[0], 10)
        os.set_blocking(device.slave, False)
        for _ in range(3):
            with suppress(BlockingIOError):
                while True:
                    os.write(device.slave, b" " * 64)
            time.sleep(0.05)
        panel.turn_page()
        until(lambda: caplog.text.count("picked up again") == 2, 10)
        until(lambda: device.rows() == PAGES[1], 10)


@pytest.mark.slow
def test_closing_the_pty_in_mid_race_leaves_the_lap_time_unchanged(tmp_path):
    device = Device(tmp_path / "lcd", "matrix-orbital")
    with background(
        *RACER, "evaluate", "g-track-1", "--laps", 1, "--json", "--no-robots", "--lcd", device.path
    ) as process:
        until(lambda: re.fullmatch(r"3  \d{4}r 1\d\dkm/h", device.rows()[1]))
        device.unplug()
        output, errors = process.communicate(timeout=120)
    assert "picked up again" in errors
    assert json.loads(output)["laps"] == racer.evaluate("g-track-1", laps=1, robots=False)[0]["laps"]


def test_the_timer_turns_pages():
    with Panel(SimpleNamespace(reading=lambda: READING), "terminal", page_seconds=0.3) as panel:
        until(lambda: panel.screen == PAGES[2], 10)
    assert panel.page >= 2


def test_columns_hold_still_names_scroll_and_the_clock_is_local(monkeypatch):
    assert render(0, replace(READING, gear=-1, rpm=900, speed=-7), 0)[1] == "R   900r   7km/h"
    long = replace(READING, track="CG Speedway number 1")
    assert [render(3, long, now)[1] for now in (0, 1, 7)] == [
        "CG Speedway numb",
        "Speedway number ",
        "  CG Speedway nu",
    ]
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EAST-9")
        time.tzset()
        shown = render(4, None, 0)[0]
    time.tzset()
    assert shown.strip() == "09:00:00"


numbers = st.floats(allow_nan=False, allow_infinity=False, width=32)
readings = st.builds(Reading, st.text(), st.text(), st.integers(), st.integers(), *[numbers] * 9)


@both_sets
@given(st.lists(st.tuples(st.integers(0, 4), readings), max_size=4))
def test_any_readings_reach_the_screen_as_text(commands, sequence):
    lcd, shown = Lcd(commands), BLANK
    lcd.feed(b"".join(COMMAND_SETS[commands].set_up()))
    for page, reading in sequence:
        lcd.feed(COMMAND_SETS[commands].changes(shown, shown := render(page, reading, 5)))
        assert lcd.rows == shown


def rfactor(kind, lap=2, lap_start=100.0):
    return struct.pack(
        f"<64s64s2{kind}12f",
        b"F1 car\0junk",
        b"Monza",
        lap,
        -1,
        0.5,
        lap_start,
        17000,
        90,
        100,
        0,
        0.5,
        0.25,
        0.1,
        1,
        0,
        50,
    )


@pytest.mark.parametrize(("kind", "size"), [("i", 184), ("q", 192)])
def test_rfactor_packets(kind, size):
    receiver = Receiver()
    for packet in (
        rfactor(kind),
        rfactor(kind, 3, 181.5),
        rfactor(kind, 3, 181.5),
        rfactor(kind)[1:],
        b"",
        rfactor(kind, 3, float("nan")),
    ):
        receiver.take(packet)
    assert (len(rfactor(kind)), receiver.taken, receiver.dropped) == (size, 3, 3)
    assert receiver.reading() == Reading(
        "F1 car", "Monza", 3, -1, 17000, 17000, 180, 0.5, 0.25, pytest.approx(-0.1), 1, 0.5, 81.5
    )


def test_the_dashboard_runs_alone_without_torch_and_is_fed_by_a_race(tmp_path):
    device = Device(tmp_path / "lcd", "serlcd")
    alone = "import sys; from racer.cli import main; main(); assert 'torch' not in sys.modules"
    with background(
        sys.executable, "-c", alone, "dashboard", "--port", 0, "--lcd", device.path, "--lcd-commands", "serlcd"
    ) as process:
        port = int(re.search(r":(\d+)", process.stderr.readline())[1])
        with udp(port) as line:
            line.send(b"junk"), line.send(encode(READING))
        until(lambda: device.rows() == PAGES[0], 10)
        with background(*RACER, "evaluate", "g-track-1", "--telemetry-to", port):
            until(lambda: re.fullmatch(r"1  \d{4}r  \d\dkm/h", device.rows()[1]))
        process.send_signal(signal.SIGINT)
        assert "1 dropped" in process.communicate(timeout=10)[0] and process.returncode == 0
