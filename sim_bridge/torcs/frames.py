"""Reads what native/view.c sends: the window's frames, and the pictures of the cars' own cameras."""

import math
import os
from dataclasses import dataclass

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.errors import TorcsFault
from sim_bridge.scr.client import ScrClient
from sim_bridge.scr.codec import FRAME_REQUEST, PICTURE_REQUEST
from sim_bridge.torcs.server import Server
from sim_bridge.torcs.view import readable

FRAME_PATIENCE = 60.0
# The race's clock, and the followed car's; its speed is in km/h.
HEADER = np.dtype([(name, float) for name in ("time", "lap_time", "speed", "gear", "accel", "brake", "drawn")])
# The lap is 0 on the grid, and 1 from the first crossing. The last three tell of a point just above the car: where it
# is in the picture, from 0 to 1 and from the top left, and how many metres it is in front of the camera.
_ROW_NAMES = "lap from_start x y position last_lap_time finished removed picture_x picture_y depth"
ROW = np.dtype([(name, float) for name in _ROW_NAMES.split()])


@dataclass(frozen=True)
class Frame:
    pixels: Array  # height x width x RGB, top row first; empty outside the view's parts
    followed: Array  # one HEADER
    cars: Array  # a ROW for each, in grid order


def _read(pipe: int, size: int, patience: float | None) -> bytearray | None:
    data = bytearray()
    while len(data) < size:
        if not readable(pipe, patience):
            raise TorcsFault(f"TORCS drew no frame for {patience:g} s.")
        if not (part := os.read(pipe, size - len(data))):
            return None
        data += part
    return data


def read_frame(server: Server, patience: float | None = FRAME_PATIENCE) -> Frame | None:
    """The next frame, or None once TORCS has ended."""
    assert server.view
    layout = np.dtype([("followed", HEADER), ("cars", ROW, (len(server.race.grid),))])
    if (data := _read(server.frame_pipe, layout.itemsize, patience)) is None:
        return None
    figures = np.frombuffer(data, layout)[0]
    height, width = server.view.height if figures["followed"]["drawn"] else 0, server.view.width
    if (data := _read(server.frame_pipe, height * width * 3, patience)) is None:
        return None
    pixels = np.frombuffer(data, np.uint8).reshape(height, width, 3)[::-1].copy()
    return Frame(pixels, figures["followed"], figures["cars"])


def fetch_frame(server: Server, client: ScrClient) -> Array:
    """What the window shows now. Ask for this and the next while the server waits for this client's controls."""
    client.write(FRAME_REQUEST)
    frame = read_frame(server)
    if frame is None:
        raise server.process.fault("closed its window")
    return frame.pixels


def fetch_picture(server: Server, client: ScrClient, seat: int) -> Array:
    """What the camera of this client's car sees now. It is black if the race has just been ended."""
    assert server.view
    shape = server.view.car_cameras[seat].shape
    client.write(PICTURE_REQUEST)
    data = _read(server.picture_pipe, math.prod(shape), FRAME_PATIENCE)
    return np.frombuffer(data, np.uint8).reshape(shape) if data else np.zeros(shape, np.uint8)
