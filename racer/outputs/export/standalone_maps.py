"""Keeps the map that an exported driver has made, from one stage of a championship to the next."""

import io
import os
import re
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from racer.navigation.sketches import SKETCH_NAME, is_lap_sketch
from sim_bridge.arrays import Array
from sim_bridge.road.track_map import TrackMap

VERSION = 2  # the first has no `version`, and fewer columns


def map_file(track: str) -> Path:
    return Path(re.sub(r"[^A-Za-z0-9_-]", "_", track)[:100] + ".map.npz")


def _array_in(archive: ZipFile, name: str) -> Array:
    array: Array = np.load(io.BytesIO(archive.read(f"{name}.npy")))  # reading a member whole tests its checksum
    return array


def _saved_sketch(file: Path) -> TrackMap:
    with ZipFile(file) as archive:
        if "version.npy" in archive.namelist() and _array_in(archive, "version") > VERSION:
            raise ValueError("a later release has written it")
        length, samples = _array_in(archive, "length"), _array_in(archive, "samples")
    track = TrackMap(SKETCH_NAME, float(length), samples.astype(np.float32))
    if not is_lap_sketch(track):
        raise ValueError("it holds no closed road")
    return track


def read_map(file: Path) -> list[TrackMap]:
    """None or one. An entry must start whatever has happened to the file. Whether the map is of the server's track is
    for the race to show."""
    try:
        return [_saved_sketch(file)]
    except FileNotFoundError:
        return []
    except Exception as error:  # zipfile and numpy answer a damaged header with errors of a dozen kinds
        print(f"warning: cannot read {file} ({error}), so the track is mapped again.", file=sys.stderr)
        return []


def write_map(file: Path, track: TrackMap) -> None:
    scratch = file.with_name(f".{os.getpid()}-{file.name}")  # several entries may share a folder
    try:
        np.savez(scratch, length=track.length, samples=track.samples, version=VERSION)
        scratch.replace(file)
    except OSError as error:
        print(f"warning: cannot write {file} ({error.strerror}), so the next stage maps again.", file=sys.stderr)
