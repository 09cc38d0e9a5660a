"""The 3D view: its settings, a private screen for it, and its frames."""

import os
import select
import shutil
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from sim_bridge.errors import RacerError, require
from sim_bridge.scr.camera import CarCamera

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
    "tv": (7, 0),  # TORCS's own TV director uses the same cameras, but cuts to other cars
}
SMOOTH_RATE = 25  # frames a second, at which TORCS's cameras keep up by themselves


@dataclass(frozen=True)
class View:
    width: int = 640
    height: int = 480
    camera: Camera = "behind"
    on_screen: bool = False  # on the user's display; otherwise on a private, invisible one
    frames_per_second: float = 0  # of simulated time; 0 gives frames on request only
    instruments: bool = True
    followed: int = 0  # place on the grid
    liveries: tuple[bytes | str, ...] = ()  # by seat, as livery.painted takes them; an empty one is the car's own
    parts: tuple[range, ...] = ()  # the numbers of the frames to draw, in order; by default all
    car_cameras: Mapping[int, CarCamera] = field(default_factory=dict)  # by seat
    inset: bool = False  # the window shows the followed car's own picture too, if it has one
    with_person: bool = False  # who drives the followed car, by this window's keys

    def __post_init__(self) -> None:
        fits = 64 <= self.width <= 3840 and 64 <= self.height <= 2160
        require(fits, "The window size", f"{self.width}x{self.height}", "from 64x64 to 3840x2160")

    def module_settings(self) -> dict[str, object]:
        """For native/view.c. TORCS's two chase cameras catch up by a share per frame, so a slow film needs help."""
        rate = self.frames_per_second
        settling = int(SMOOTH_RATE / rate) - 1 if rate and self.camera == "far" else 0
        filming: dict[str, object] = {"FRAME_PERIOD": rate and 1 / rate}
        filming["SETTLING_DRAWS"] = max(0, min(settling, SMOOTH_RATE))
        filming["DRAWS_AFTER_A_CUT"] = SMOOTH_RATE if self.camera == "far" else 0
        filming["PARTS"] = " ".join(f"{part.start} {part.stop}" for part in self.parts)
        filming["CHASING"] = int(rate > 0 and self.camera == "behind")
        lenses = [
            (seat, own.size, own.shape[2], own.height, own.pitch, own.angle, own.range)
            for seat, own in self.car_cameras.items()
        ]
        cameras = {"CAMERAS": " ".join(str(number) for lens in lenses for number in lens), "INSET": int(self.inset)}
        return {"WIDTH": self.width, "HEIGHT": self.height, "FOLLOWED_CAR": self.followed, **filming, **cameras}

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
        # These depend on what was drawn before, and a car's picture must depend on the moment alone.
        traces = {"Graphic": {"smoke value": 0, "skid value": 0}} if self.car_cameras else {}
        return {"Display Mode": {"0": screen | boards | no_map}, **traces}

    @property
    def is_for_cameras_alone(self) -> bool:
        return replace(self, car_cameras={}, followed=0) == _UNSEEN_WINDOW


_UNSEEN_WINDOW = View(64, 64, instruments=False)  # OpenGL needs one


def with_cameras(view: View | None, cameras: Mapping[int, CarCamera | None]) -> View | None:
    """`cameras` are by seat."""
    mounted = {seat: camera for seat, camera in cameras.items() if camera}
    return replace(view or _UNSEEN_WINDOW, car_cameras=mounted) if mounted else view


def has_display() -> bool:
    return bool(os.environ.get("DISPLAY"))


def readable(descriptor: int, patience: float | None) -> bool:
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
        and readable(reading, max(0, deadline - time.monotonic()))
        and (part := os.read(reading, 16))
    ):
        number += part
    os.close(reading)
    if not number.strip():
        server.kill()
        server.wait()
        raise RacerError("Xvfb did not start. Run `Xvfb :99` to see why.")
    return server, f":{number.decode().strip()}"
