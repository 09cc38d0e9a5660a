"""The server's side of SCR's text, for relaying a race to a client program. native/scr_text.c is its twin."""

import math
import re

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.scr.codec import GROUP
from sim_bridge.scr.telemetry import CONTROL_NAMES, Telemetry, make_controls

# In the patched server's order, on which some clients rely.
SENT = (
    "angle lap_time damage from_start raced fuel gear last_lap_time opponents position rpm speed_x speed_y speed_z "
    "ranges track_pos wheel_spin z focus x y roll pitch yaw global_speed_x global_speed_y"
).split()
STANDARD_ANGLES = tuple(float(degrees) for degrees in range(-90, 91, 10))
LARGEST_CONTROL = 1e6


def encode_state(state: Telemetry) -> bytes:
    groups = []
    for name in SENT:
        field = vars(Telemetry)[name]
        values = state.data[field.start : field.start + field.width].tolist()
        if not math.isnan(values[0]):
            groups.append(f"({field.scr_name}{' %g' * field.width % tuple(values)})")
    return "".join(groups).encode() + b"\0"


def decode_init(datagram: bytes) -> tuple[float, ...] | None:
    """The range finders' angles, or None if it is no greeting. A bad list means the standard ones."""
    text = datagram.decode("latin-1")
    if not (text.startswith("SCR") or "(init" in text):
        return None
    try:
        angles = tuple(map(float, re.split(r"[)\0]", text.partition("(init")[2])[0].split()[: len(STANDARD_ANGLES)]))
    except ValueError:
        return STANDARD_ANGLES
    return angles if len(angles) == len(STANDARD_ANGLES) and all(abs(own) <= 360 for own in angles) else STANDARD_ANGLES


def decode_controls(datagram: bytes) -> Array | None:
    """None if it is garbled. Unknown names are skipped, and of several values the first counts."""
    controls = make_controls()
    known = [(name, text) for name, text in GROUP.findall(datagram.decode("latin-1")) if name in CONTROL_NAMES]
    try:
        for name, text in known:
            controls[CONTROL_NAMES.index(name)] = float(text.split()[0])
    except (ValueError, IndexError):
        return None
    return controls.clip(-LARGEST_CONTROL, LARGEST_CONTROL) if known and np.isfinite(controls).all() else None
