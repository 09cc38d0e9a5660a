"""Dashboard telemetry over UDP: our own packet, and the rFactor plugin's."""

import math
import socket
import struct
import threading
import time
from contextlib import suppress
from dataclasses import astuple
from typing import Self

from sim_bridge.dashboard.feed import Reading, Source
from sim_bridge.errors import RacerError

MAGIC = b"TRD1"  # the digit is the format's version
OWN = struct.Struct("<4s64s64s2i9f")  # then the fields of Reading, in order
RFACTOR = {layout.size: layout for layout in (struct.Struct("<64s64s2i12f"), struct.Struct("<64s64s2q12f"))}
SEND_PERIOD = 0.1
STALE_AFTER = 3.0  # seconds


def _text(raw: bytes) -> str:
    return raw.partition(b"\0")[0].decode(errors="replace")


def encode(reading: Reading) -> bytes:
    return OWN.pack(MAGIC, reading.car.encode(), reading.track.encode(), *astuple(reading)[2:])


class Receiver:
    def __init__(self, max_rpm: float = 0) -> None:
        self.taken = self.dropped = 0
        self._fixed_max_rpm = max_rpm
        self._reading: Reading | None = None
        self._heard_at = -math.inf
        self._lap_start = 0.0

    def reading(self) -> Reading | None:
        return self._reading if time.monotonic() - self._heard_at < STALE_AFTER else None

    def take(self, packet: bytes) -> None:
        own = len(packet) == OWN.size and packet.startswith(MAGIC)
        values = (
            OWN.unpack(packet)[1:] if own else RFACTOR[len(packet)].unpack(packet) if len(packet) in RFACTOR else ()
        )
        if not values or not all(map(math.isfinite, values[2:])):
            self.dropped += 1
            return
        car, track = _text(values[0]), _text(values[1])
        self._reading = Reading(car, track, *values[2:]) if own else self._from_rfactor(car, track, *values[2:])
        self.taken, self._heard_at = self.taken + 1, time.monotonic()

    def _from_rfactor(self, car: str, track: str, lap: int, gear: int, *numbers: float) -> Reading:
        """The packet has no lap times: they follow from its lap start times and time steps."""
        step, lap_start, rpm, _, _, _, throttle, brake, steering, clutch, _, metres_per_second = numbers
        before = self._reading if self._reading and self._reading.car == car else Reading(lap=lap, max_rpm=6000)
        lap_time, last_lap_time = before.lap_time + step, before.last_lap_time
        if lap != before.lap:
            lap_time, last_lap_time = 0, lap_start - self._lap_start if lap == before.lap + 1 else 0
        self._lap_start = lap_start
        engine = (gear, rpm, self._fixed_max_rpm or max(before.max_rpm, rpm), 3.6 * metres_per_second)
        return Reading(car, track, lap, *engine, throttle, brake, -steering, clutch, lap_time, last_lap_time)


class Sender:
    """Sends a source's readings from its own thread."""

    def __init__(self, source: Source, address: tuple[str, int]) -> None:
        try:
            self._address = (socket.gethostbyname(address[0]), address[1])
        except (OSError, UnicodeError) as error:
            raise RacerError(f"Cannot send telemetry to {address[0]}: {error}. Check the host's name.") from None
        self._source, self._done = source, threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._done.set()
        self._thread.join()

    def _run(self) -> None:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as line:
            while not self._done.wait(SEND_PERIOD):
                if reading := self._source.reading():
                    with suppress(OSError):
                        line.sendto(encode(reading), self._address)
