"""A camera on a car, and its pictures."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sim_bridge.arrays import Array

SMALLEST_PICTURE, LARGEST_PICTURE = 12, 256  # pixels each way; the usual convolutions leave nothing of a smaller one


@dataclass(frozen=True)
class CarCamera:
    """The fields are those of Interface. The defaults give the picture that vtorcs sends."""

    size: int = 64
    grey: bool = False
    height: float = 0.0
    pitch: float = 0.0
    angle: float = 67.5
    range: float = 1200.0

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.size, self.size, 1 if self.grey else 3


VTORCS_CAMERA = CarCamera()


def from_img_field(values: Any) -> Array:
    """vtorcs's numbers run from the bottom row up. The result is pictures x height x width x RGB, top row first."""
    return np.reshape(values, (-1, *VTORCS_CAMERA.shape))[:, ::-1].astype(np.uint8)


def as_img_field(picture: Array) -> Array:
    return picture[::-1].reshape(-1)


class PictureOnDemand:
    """It is drawn only if numpy reads it, which a driver does on its decisions alone."""

    def __init__(self, draw: Callable[[], Array]) -> None:
        self._draw = draw

    @cached_property
    def _pixels(self) -> Array:
        return self._draw()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._pixels, dtype)
