"""SCR datagrams to values and back. Pure functions."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.scr.telemetry import COLUMN_COUNT, FIELDS, Telemetry

IDENTIFIED, RESTART, SHUTDOWN, FRAME_REQUEST = b"***identified***", b"***restart***", b"***shutdown***", b"***frame***"
GROUP = re.compile(r"\(\s*([^\s()]+)([^()]*)\)")
_BY_NAME = {field.scr_name: field for field in FIELDS}
# A state without these cannot be driven from; it has probably been cut short.
_ESSENTIAL = frozenset(
    "angle curLapTime damage distFromStart distRaced gear lastLapTime rpm "
    "speedX speedY speedZ track trackPos wheelSpinVel".split()
)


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


def decode_state(datagram: bytes) -> Telemetry | None:
    """One car's telemetry, by field name, in any order. None if the datagram is no sound state."""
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
