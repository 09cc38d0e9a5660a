"""Observations with pictures, as a replay buffer keeps them: each picture once, and as bytes.

A picture is in several transitions: as an observation, as a next observation, and in each stack of frames.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from racer.policies.shapes import PIXEL_SCALE, Shapes
from sim_bridge.arrays import Array

MOST_REMEMBERED = 20_000  # pictures; one comes back within a few steps of all the cars, or not at all
ROWS_AT_ONCE = 256  # while restoring


class RecentPictures:
    """Gives one and the same object for equal pictures. Python frees it with the last transition that holds it."""

    def __init__(self, capacity: int) -> None:
        self._limit = min(capacity, MOST_REMEMBERED)
        self._newer: dict[bytes, bytes] = {}
        self._older: dict[bytes, bytes] = {}

    def shared(self, picture: bytes) -> bytes:
        if len(self._newer) >= self._limit:
            self._newer, self._older = {}, self._newer
        return self._newer.setdefault(picture, self._older.get(picture, picture))


class PictureColumn:
    """It is read and written like an array of rows of floats, by arrays of places."""

    def __init__(self, shapes: Shapes, capacity: int, recent: RecentPictures) -> None:
        self._shapes, self._recent = shapes, recent
        self.shape = (capacity, shapes.inputs)
        self.pictures = np.empty((capacity, shapes.stack), object)
        self.numbers = np.zeros((capacity, shapes.stack, shapes.frame - shapes.pixels), np.float32)

    def __setitem__(self, places: Array, rows: Array) -> None:
        shapes = self._shapes
        frames = rows.reshape(-1, shapes.stack, shapes.frame)
        pixels = (frames[..., : shapes.pixels] / PIXEL_SCALE + 0.5).astype(np.uint8).reshape(-1, shapes.pixels)
        pictures = [self._recent.shared(picture.tobytes()) for picture in pixels]
        self.pictures[places] = np.array(pictures, object).reshape(-1, shapes.stack)
        self.numbers[places] = frames[..., shapes.pixels :]

    def pixels(self, places: Array) -> Array:
        """Rows x frames x bytes."""
        joined = bytearray().join(self.pictures[places].flat)
        return np.frombuffer(joined, np.uint8).reshape(-1, self._shapes.stack, self._shapes.pixels)

    def __getitem__(self, places: Array) -> Array:
        return np.concatenate([self.pixels(places) * PIXEL_SCALE, self.numbers[places]], 2).reshape(-1, self.shape[1])


def packed(columns: Sequence[PictureColumn], rows: int) -> dict[str, Any]:
    """Their first rows, for a checkpoint."""
    numbers: dict[bytes, int] = {}
    indices = [[numbers.setdefault(own, len(numbers)) for own in column.pictures[:rows].flat] for column in columns]
    return {
        "pixels": np.frombuffer(b"".join(numbers), np.uint8),
        "indices": np.array(indices, np.int64),
        "numbers": np.array([column.numbers[:rows] for column in columns]),
    }


def unpack(state: dict[str, Any], columns: Sequence[PictureColumn], shapes: Shapes) -> None:
    pictures = np.array([own.tobytes() for own in state["pixels"].reshape(-1, shapes.pixels)], object)
    for column, indices, numbers in zip(columns, state["indices"], state["numbers"], strict=True):
        column.pictures[: len(numbers)] = pictures[indices].reshape(-1, shapes.stack)
        column.numbers[: len(numbers)] = numbers


def unpack_floats(stored: Sequence[Array], columns: Sequence[PictureColumn]) -> None:
    """Checkpoints of versions 1 and 2 have whole rows."""
    for first in range(0, len(stored[0]), ROWS_AT_ONCE):
        places = np.arange(first, min(first + ROWS_AT_ONCE, len(stored[0])))
        for rows, column in zip(stored, columns, strict=True):
            column[places] = rows[places].astype(np.float32)
