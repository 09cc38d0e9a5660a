"""Has TORCS's trackgen build the 3D model of a track that has none. Without one the 3D view crashes. It is cached."""

import os
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from sim_bridge.cache import Arrays, cached, fingerprint
from sim_bridge.errors import RacerError
from sim_bridge.torcs.catalog import Track
from sim_bridge.torcs.fingerprint import engine_files
from sim_bridge.torcs.install import Installation
from sim_bridge.torcs.params import parameter, read_params, section, sections, to_text, update, value
from sim_bridge.torcs.units import number
from sim_bridge.torcs.view import View, end_process, start_screen

MODEL_PATIENCE = 120.0
LEAST_STEP, DEFAULT_STEP = 0.5, 4.0  # metres between the model's vertices
GENERATED = "torcs-racer-model.ac"


def _drop_missing_textures(definition: Element, folders: list[Path]) -> None:
    """Such a surface then looks like asphalt, and not like TORCS's red mark for a missing picture."""
    present = {picture.stem for folder in folders for picture in folder.iterdir()}
    for surface in sections(definition, "Surfaces"):
        texture = parameter(surface, "texture name")
        if texture is not None and texture.get("val") and Path(texture.attrib["val"]).stem not in present:
            surface.remove(texture)


def _named_files(definition: Element, folders: list[Path]) -> list[Path]:
    """Any text in a track file may name a relief, an elevation map or an object, which trackgen then reads."""
    names = sorted({item.get("val", "") for item in definition.iter("attstr")})
    return [folder / name for name in names for folder in folders if os.path.isfile(folder / name)]


def _run_trackgen(profile: Path, torcs: Installation, track: Track, environment: Mapping[str, str]) -> Arrays:
    file = profile / "data" / track.place_in_torcs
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
        raise RacerError(f"The track has no 3D model, and trackgen made none. {advice} {said}".strip())
    return {"model": np.fromfile(model, np.uint8)}


def provide_model(profile: Path, torcs: Installation, track: Track, environment: Mapping[str, str]) -> None:
    """Works on the profile's copy of a user's own track, and leaves the user's folder alone."""
    file = profile / "data" / track.place_in_torcs
    definition = read_params(file)
    if (file.parent / value(section(definition, "Graphic"), "3d description", "track.ac")).is_file():
        return
    terrain = section(section(definition, "Graphic"), "Terrain Generation")
    if not number(terrain, "track step", 0) >= LEAST_STEP:  # trackgen has no default, and then overruns its memory
        update(terrain, {"track step": DEFAULT_STEP})
    folders = [file.parent, torcs.data / "data/textures", torcs.data / "data/img"]
    _drop_missing_textures(definition, folders)
    file.write_text(to_text(definition), "utf-8")
    searched = [file.parent, *(profile / "data" / place for place in ("", "data/textures", "data/img", "data/objects"))]
    sources = [file, *_named_files(definition, searched), torcs.library / "trackgen-bin", *engine_files(torcs)]
    build = partial(_run_trackgen, profile, torcs, track, environment)
    built = cached(f"models/{file.stem}", partial(fingerprint, *sources), build)
    (model := file.parent / GENERATED).unlink(missing_ok=True)  # it may be a link to a file of the user's
    model.write_bytes(built["model"].tobytes())
    file.write_text(to_text(update(definition, {"Graphic": {"3d description": GENERATED}})), "utf-8")
