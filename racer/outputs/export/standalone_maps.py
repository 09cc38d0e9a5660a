"""Keeps the map that an exported driver has made, from one stage of a championship to the next."""

import os
import re
import sys
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from racer.navigation.sketches import SKETCH_NAME
from sim_bridge.road.track_map import MAP_COLUMNS, TrackMap


def map_file(track: str) -> Path:
    return Path(re.sub(r"[^A-Za-z0-9_-]", "_", track)[:100] + ".map.npz")


def read_map(file: Path) -> list[TrackMap]:
    """None or one. An entry must start whatever has happened to the file."""
    try:
        with np.load(file) as saved:
            length, samples = float(saved["length"]), saved["samples"].astype(np.float32)
        if samples.shape[1:] != (len(MAP_COLUMNS),) or not (samples.size and length > 0 and np.isfinite(samples).all()):
            raise ValueError("it holds no map")
    except FileNotFoundError:
        return []
    except (OSError, ValueError, TypeError, KeyError, EOFError, BadZipFile) as error:
        print(f"warning: cannot read {file} ({error}), so the track is mapped again.", file=sys.stderr)
        return []
    return [TrackMap(SKETCH_NAME, length, samples)]


def write_map(file: Path, track: TrackMap) -> None:
    scratch = file.with_name(f".{os.getpid()}-{file.name}")  # several entries may share a folder
    try:
        np.savez(scratch, length=track.length, samples=track.samples)
        scratch.replace(file)
    except OSError as error:
        print(f"warning: cannot write {file} ({error.strerror}), so the next stage maps again.", file=sys.stderr)
