"""Frames into an .mp4 or .gif file, through ffmpeg."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import gymnasium

from racer.drivers.driver import Driver
from racer.policies.flat_env import play
from racer.storage import atomic
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError, require

_OUTPUT = {
    ".mp4": "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -c:v libx264 -preset fast -pix_fmt yuv420p -movflags +faststart",
    # A palette per frame, because one for the whole film would keep every frame in memory.
    ".gif": "-vf split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1:dither=none",
}


def find_encoder() -> str:
    with suppress(ImportError, RuntimeError):
        import imageio_ffmpeg

        return shutil.which("ffmpeg") or imageio_ffmpeg.get_ffmpeg_exe()
    if found := shutil.which("ffmpeg"):
        return found
    raise RacerError(
        "Video needs ffmpeg. Run `sudo apt-get install ffmpeg`, or `pip install -e '.[video]'` in the project's folder."
    )


def frame_rate(path: Path, wanted: float) -> float:
    require(wanted == 0 or 1 <= wanted <= 100, "--fps", wanted, "from 1 to 100")
    return wanted or (10 if path.suffix.lower() == ".gif" else 25)


class Film:
    def __init__(self, path: Path, rate: float) -> None:
        require(path.suffix.lower() in _OUTPUT, "--video", str(path), "a file that ends in .mp4 or .gif")
        self.path, self.rate, self.frames = path, rate, 0
        self._encoder = find_encoder()

    def _start_encoder(self, picture: Array, file: Path) -> "subprocess.Popen[bytes]":
        height, width = picture.shape[:2]
        source = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {self.rate} -i -"
        options = f"-y -v error {source} {_OUTPUT[self.path.suffix.lower()]}".split()
        return subprocess.Popen(
            [self._encoder, *options, f"file:{file}"],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=os.name != "nt",  # Ctrl-C ends the race, and the film is then finished
        )

    def write(self, frames: Iterable[Array]) -> None:
        with atomic(self.path) as scratch, ExitStack() as stack:
            encoder = None
            with suppress(BrokenPipeError):
                for pixels in frames:
                    encoder = encoder or stack.enter_context(self._start_encoder(pixels, scratch))
                    assert encoder.stdin
                    encoder.stdin.write(pixels.tobytes())
                    self.frames += 1
            if encoder is None:
                raise RacerError(f"The race ended before its first frame, so {self.path} was not written.")
            complaint = encoder.communicate()[1].decode(errors="replace").strip()
            if encoder.returncode:
                raise RacerError(f"ffmpeg could not write {self.path}: {complaint[-300:]}")


def show_episode(driver: Driver, video: Path | None, seed: int) -> float:
    """One episode in the driver's own Gymnasium environment, drawn by that environment. Gives its return."""
    from_the_grid = {"random_starts": 0, "retries": 0} if "random_starts" in driver.env_arguments else {}
    flat_env = driver.make_flat_env(1, render_mode="rgb_array" if video else "human", **from_the_grid)
    frames: list[Array] = []
    render: Any = flat_env.env.render

    def keep_frame(observation: Array, action: Array) -> None:
        frames.append(render()[0])

    try:
        with closing(flat_env.env):
            returns, _ = play(flat_env, driver.policy, seed, keep_frame if video else None)
    except gymnasium.error.Error as error:
        raise RacerError(f"{driver.env} cannot draw itself: {error}") from None
    if video:
        Film(video, flat_env.env.metadata.get("render_fps", 25)).write(frames)
    return float(returns[0])
