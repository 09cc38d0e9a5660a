"""Reads the frames that native/view.c sends."""

import os
from dataclasses import dataclass

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.errors import TorcsFault
from sim_bridge.torcs.server import Server
from sim_bridge.torcs.view import readable

FRAME_PATIENCE = 60.0
# The race's clock, and the followed car's; its speed is in km/h.
HEADER = np.dtype([(name, float) for name in ("time", "lap_time", "speed", "gear", "accel", "brake")])
# The lap is 0 on the grid, and 1 from the first crossing.
ROW = np.dtype([(name, float) for name in "lap from_start x y position last_lap_time finished removed".split()])


@dataclass(frozen=True)
class Frame:
    pixels: Array  # height x width x RGB, top row first
    followed: Array  # one HEADER
    cars: Array  # a ROW for each, in grid order


def read_frame(server: Server, patience: float | None = FRAME_PATIENCE) -> Frame | None:
    """The next frame, or None once TORCS has ended."""
    assert server.view
    picture = (server.view.height, server.view.width, 3)
    layout = np.dtype([("followed", HEADER), ("cars", ROW, (len(server.race.grid),)), ("pixels", np.uint8, picture)])
    data = bytearray()
    while len(data) < layout.itemsize:
        if not readable(server.frame_pipe, patience):
            raise TorcsFault(f"TORCS drew no frame for {patience:g} s.")
        if not (part := os.read(server.frame_pipe, layout.itemsize - len(data))):
            return None
        data += part
    frame = np.frombuffer(data, layout)[0]
    return Frame(frame["pixels"][::-1].copy(), frame["followed"], frame["cars"])
