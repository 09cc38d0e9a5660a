"""Has TORCS's trackgen build the 3D model of a track that has none. Without one the 3D view crashes."""

import subprocess
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from sim_bridge.errors import RacerError
from sim_bridge.torcs.catalog import Track
from sim_bridge.torcs.install import Installation
from sim_bridge.torcs.params import read_params, section, to_text, update, value
from sim_bridge.torcs.view import View, end_process, start_screen

MODEL_PATIENCE = 120.0
GENERATED = "torcs-racer-model.ac"


def provide_model(profile: Path, torcs: Installation, track: Track, environment: Mapping[str, str]) -> None:
    """Works on the profile's copy of a user's own track, and writes nowhere else."""
    file = profile / "data" / track.place_in_torcs
    definition = read_params(file)
    if (file.parent / value(section(definition, "Graphic"), "3d description", "track.ac")).is_file():
        return
    (output := profile / "trackgen").mkdir()
    command = [torcs.library / "trackgen-bin", "-L", torcs.library, "-o", output]
    command += ["-c", file.parents[1].name, "-n", file.stem]
    advice = f"Build the model of {track.folder} with trackgen or a track editor."
    with ExitStack() as resources:
        screen, display = start_screen(View(64, 64))  # it opens a window, although it draws nothing
        resources.callback(end_process, screen, grace=2)
        try:
            done = subprocess.run(
                list(map(str, command)),
                cwd=profile / "data",
                env={**environment, "DISPLAY": display},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=MODEL_PATIENCE,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise RacerError(f"The track has no 3D model, and trackgen failed: {error}. {advice}") from None
    model = output / f"{file.stem}.ac"
    if done.returncode or not model.is_file():
        said = (done.stdout + done.stderr).decode(errors="replace").strip()[-300:]
        raise RacerError(f"The track has no 3D model, and trackgen made none. {advice}\n{said}")
    model.replace(file.parent / GENERATED)
    file.write_text(to_text(update(definition, {"Graphic": {"3d description": GENERATED}})), "utf-8")
