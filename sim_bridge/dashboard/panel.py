"""Keeps an LCD up to date from its own thread, so that nothing the device does can reach the race."""

import logging
import threading
import time
from contextlib import suppress
from typing import Any, Self

import serial

from sim_bridge.dashboard.commands import BLANK, COMMAND_SETS, CommandSetName
from sim_bridge.dashboard.feed import Source
from sim_bridge.dashboard.pages import COLUMNS, render
from sim_bridge.errors import RacerError, require

FRAME_PERIOD = 1 / 8
RETRY_PERIOD = 1.0
EEPROM_PAUSE = 0.03  # seconds that a device needs after each set-up command
TERMINAL = "terminal"


class Panel:
    def __init__(
        self,
        source: Source,
        port: str,
        commands: CommandSetName = "matrix-orbital",
        baud: int = 9600,
        page_seconds: float = 0,
    ) -> None:
        require(page_seconds >= 0, "The LCD's page time", page_seconds, "0 or more seconds")
        require(300 <= baud <= 4_000_000, "The LCD's baud rate", baud, "from 300 to 4000000")
        self._source, self._port, self._baud, self._page_seconds = source, port, baud, page_seconds
        self._commands = COMMAND_SETS[commands]
        self.on_terminal = port == TERMINAL
        self.page, self._turned_at = 0, time.monotonic()
        self.screen = self._shown = BLANK
        self._device: Any = None
        self._unsent: list[bytes] = []
        self._retry_at = 0.0
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        if not self.on_terminal:
            try:
                self._open()
            except (OSError, ValueError) as error:
                raise RacerError(
                    f"Cannot open the LCD at {port}: {error}. `python -m serial.tools.list_ports` lists the "
                    f"ports, and --lcd {TERMINAL} needs none."
                ) from None

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._done.set()
        self._thread.join(2)

    def turn_page(self) -> None:
        self.page, self._turned_at = self.page + 1, time.monotonic()

    def drawing(self) -> list[str]:
        return [f"┌{'─' * COLUMNS}┐", *(f"│{row}│" for row in self.screen), f"└{'─' * COLUMNS}┘"]

    def _open(self) -> None:
        self._device = serial.serial_for_url(self._port, self._baud, timeout=0, write_timeout=0.5)
        self._unsent, self._shown = self._commands.set_up(), BLANK

    def _close(self) -> None:
        device, self._device = self._device, None
        if device:
            with suppress(Exception):  # closing would wait for a stalled device to take its bytes
                device.reset_output_buffer()
            with suppress(Exception):
                device.close()

    def _exchange(self) -> None:
        while self._unsent:
            self._device.write(self._unsent.pop(0))
            time.sleep(EEPROM_PAUSE)
        if self._device.read(64):
            self.turn_page()
        if changes := self._commands.changes(self._shown, self.screen):
            self._device.write(changes)
        self._shown = self.screen

    def _run(self) -> None:
        while not self._done.wait(FRAME_PERIOD):
            if self._page_seconds and time.monotonic() - self._turned_at >= self._page_seconds:
                self.turn_page()
            self.screen = render(self.page, self._source.reading(), time.time())
            try:
                if not (self.on_terminal or self._device) and time.monotonic() >= self._retry_at:
                    self._open()
                if self._device:
                    self._exchange()
            except Exception as error:  # pyserial lets through the errors of whatever lies beneath it
                if self._device:
                    logging.getLogger("sim_bridge").warning(
                        "The LCD at %s failed (%s); it will be picked up again.", self._port, error
                    )
                self._close()
                self._retry_at = time.monotonic() + RETRY_PERIOD
        self._close()
