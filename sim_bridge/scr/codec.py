"""SCR datagrams to values and back."""

import math
import re
import struct
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.scr.telemetry import COLUMN_COUNT, FIELDS, Telemetry

IDENTIFIED, RESTART, SHUTDOWN = b"***identified***", b"***restart***", b"***shutdown***"
FRAME_REQUEST, PICTURE_REQUEST = b"***frame***", b"***picture***"  # for the window, and for the car's own camera
GROUP = re.compile(r"\(\s*([^\s()]+)([^()]*)\)")
_BY_NAME = {field.scr_name: field for field in FIELDS}
# A state without these cannot be driven from; it has probably been cut short.
_ESSENTIAL = frozenset(
    "angle curLapTime damage distFromStart distRaced gear lastLapTime rpm "
    "speedX speedY speedZ track trackPos wheelSpinVel".split()
)
_IN_NUMBERS, _BRACKETS_TO_SPACES = b"0123456789.+-e", bytes.maketrans(b"()\0", b"   ")
_USUAL_NUMBERS = {b"200": 200.0, b"-1": -1.0}  # of sensors that see nothing, which is half of a state
MOST_LAYOUTS = 256
_layouts: dict[bytes, "_Layout"] = {}  # by what is left of a datagram without its numbers


def encode_init(angles: Sequence[float], client_id: str = "SCR") -> bytes:
    return f"{client_id}(init {' '.join(f'{angle:.9g}' for angle in angles)})".encode()


def encode_controls(controls: Array) -> bytes:
    """Nine digits of the server's own number type, so that nothing is lost on the way."""
    text = b"(accel %.9g)(brake %.9g)(gear %d)(steer %.9g)(clutch %.9g)(focus %d)(meta %d)"
    return text % tuple(controls.astype(np.float32).tolist())


def _foreign_value(words: list[str]) -> Any:
    try:
        numbers = np.array(words, dtype=float)
    except ValueError:
        return " ".join(words)
    return float(numbers[0]) if len(numbers) == 1 else numbers


def _decode_any(datagram: bytes) -> Telemetry | None:
    row = [math.nan] * COLUMN_COUNT
    extra, seen = {}, set()
    for name, text in GROUP.findall(datagram.decode("latin-1")):
        field = _BY_NAME.get(name)
        if field is None:
            extra[name] = _foreign_value(text.split())
            continue
        try:
            values = list(map(float, text.split()))
        except ValueError:
            values = []
        if len(values) == field.width and math.isfinite(sum(values)):
            row[field.start : field.start + field.width] = values
            seen.add(name)
    return Telemetry(np.array(row), extra) if seen >= _ESSENTIAL else None


class _Layout:
    """Where the names and the numbers stand among the words of a sound state."""

    def __init__(self, datagram: bytes) -> None:
        self._words = 0
        self._extras: dict[str, int | slice] = {}  # where the fields that we do not know stand among the numbers
        names_at: list[int] = []
        numbers_at: list[int] = []
        self._sources = np.full(COLUMN_COUNT, -1)  # of each column among the numbers, the last of which is NaN
        for name, text in GROUP.findall(datagram.decode("latin-1")):
            first, width, field = len(numbers_at), len(text.split()), _BY_NAME.get(name)
            if field is None:
                self._extras[name] = first if width == 1 else slice(first, first + width)
            elif width == field.width:
                self._sources[field.start : field.start + width] = range(first, first + width)
            names_at.append(self._words)
            numbers_at += range(self._words + 1, self._words + 1 + width)
            self._words += 1 + width
        self._names_in, self._numbers_in = itemgetter(*names_at), itemgetter(*numbers_at)
        self._pack = struct.Struct(f"{len(numbers_at) + 1}d").pack
        self._names = tuple(name.encode("latin-1") for name, _ in GROUP.findall(datagram.decode("latin-1")))

    def decode(self, datagram: bytes) -> Telemetry | None:
        """None unless it has this layout, and all its numbers are finite."""
        words = datagram.translate(_BRACKETS_TO_SPACES).split()
        if len(words) != self._words or self._names_in(words) != self._names:
            return None
        try:
            values = [_USUAL_NUMBERS.get(word) or float(word) for word in self._numbers_in(words)]
        except ValueError:
            return None
        if not math.isfinite(sum(values)):
            return None
        numbers = np.frombuffer(bytearray(self._pack(*values, math.nan)))  # twice as quick as np.array
        extra = {name: (numbers if isinstance(at, slice) else values)[at] for name, at in self._extras.items()}
        return Telemetry(numbers[self._sources], extra)


def decode_state(datagram: bytes) -> Telemetry | None:
    """One car's telemetry, by field name, in any order. None if the datagram is no sound state. A server lays all
    its states out alike, so the layout is remembered, which makes this three times as quick."""
    outline = datagram.translate(None, _IN_NUMBERS)
    if (layout := _layouts.get(outline)) and (state := layout.decode(datagram)):
        return state
    state = _decode_any(datagram)
    if state and not layout and len(_layouts) < MOST_LAYOUTS:
        _layouts[outline] = _Layout(datagram)
    return state
