"""The 3D view: its settings, a private screen for it, and its frames."""

import os
import select
import shutil
import struct
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError, TorcsFault, require
from sim_bridge.scr.telemetry import CAMERA_SIZE

Camera = Literal["behind", "far", "bonnet", "road", "side", "above", "trackside", "tv"]
# TORCS's camera list, and the place in that list.
_CAMERAS = {
    "behind": (0, 1),
    "far": (1, 0),
    "bonnet": (0, 2),
    "road": (0, 4),
    "side": (2, 0),
    "above": (3, 0),
    "trackside": (7, 0),
    "tv": (9, 0),
}
_FRAME_HEADER = struct.Struct("4d")
FRAME_PATIENCE = 60.0


@dataclass(frozen=True)
class View:
    width: int = 640
    height: int = 480
    camera: Camera = "behind"
    on_screen: bool = False  # on the user's display; otherwise on a private, invisible one
    frames_per_second: float = 0  # of simulated time; 0 gives frames on request only
    instruments: bool = True
    followed: int = 0  # place on the grid

    def __post_init__(self) -> None:
        fits = 64 <= self.width <= 3840 and 64 <= self.height <= 2160
        require(fits, "The window size", f"{self.width}x{self.height}", "from 64x64 to 3840x2160")

    def screen_settings(self) -> dict[str, Any]:
        size = {"x": self.width, "y": self.height, "window width": self.width, "window height": self.height}
        return {"Screen Properties": {**size, "fullscreen": "no"}}

    def graphics_settings(self, driver_name: str) -> dict[str, Any]:
        shown = int(self.instruments)
        camera_list, camera = _CAMERAS[self.camera]
        screen = {"current driver": driver_name, "camera head list": camera_list, "camera": camera, "enable mirror": 0}
        boards = {
            "debug info": 0,
            "G graph": shown,
            "driver board": 2 * shown,
            "leader board": shown,
            "driver counter": shown,
        }
        no_map = {"map mode": 1}  # with software OpenGL, TORCS draws the map's dots but not its track
        return {"Display Mode": {"0": screen | boards | no_map}}


CAMERA_VIEW = View(CAMERA_SIZE, CAMERA_SIZE, "road", instruments=False)  # what a camera driver sees


@dataclass(frozen=True)
class Frame:
    pixels: Array  # height x width x RGB, top row first
    lap: int
    lap_time: float
    last_lap_time: float
    speed: float  # km/h


def has_display() -> bool:
    return bool(os.environ.get("DISPLAY"))


def read_frame(pipe: int, view: View, patience: float | None = FRAME_PATIENCE) -> Frame | None:
    """The next frame, or None once TORCS has ended."""
    size = _FRAME_HEADER.size + view.width * view.height * 3
    data = bytearray()
    while len(data) < size:
        if not _readable(pipe, patience):
            raise TorcsFault(f"TORCS drew no frame for {patience:g} s.")
        if not (part := os.read(pipe, size - len(data))):
            return None
        data += part
    lap, *times_and_speed = _FRAME_HEADER.unpack_from(data)
    pixels = np.frombuffer(data, np.uint8, offset=_FRAME_HEADER.size).reshape(view.height, view.width, 3)
    return Frame(pixels[::-1].copy(), int(lap), *times_and_speed)


def _readable(descriptor: int, patience: float | None) -> bool:
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    return bool(poller.poll(None if patience is None else patience * 1000))


def end_process(process: subprocess.Popen[bytes], grace: float = 0) -> None:
    if grace:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(grace)
    process.kill()
    process.wait()
    if process.stdin:
        process.stdin.close()


def start_screen(view: View) -> tuple[subprocess.Popen[bytes], str]:
    """An invisible X server, and its DISPLAY. It ends by itself when TORCS leaves it."""
    if not shutil.which("Xvfb"):
        raise RacerError("Drawing the 3D view off screen needs Xvfb. Run `sudo apt-get install xvfb`.")
    reading, writing = os.pipe()
    command = [
        "Xvfb",
        "-displayfd",
        str(writing),
        "-screen",
        "0",
        f"{view.width}x{view.height}x24",
        "-nolisten",
        "tcp",
        "-terminate",
    ]
    quiet = subprocess.DEVNULL
    server = subprocess.Popen(
        command, pass_fds=[writing], stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
    )
    os.close(writing)
    number, deadline = b"", time.monotonic() + 30
    while (
        not number.endswith(b"\n")
        and _readable(reading, max(0, deadline - time.monotonic()))
        and (part := os.read(reading, 16))
    ):
        number += part
    os.close(reading)
    if not number.strip():
        server.kill()
        server.wait()
        raise RacerError("Xvfb did not start. Run `Xvfb :99` to see why.")
    return server, f":{number.decode().strip()}"
