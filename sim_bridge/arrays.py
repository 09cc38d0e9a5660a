"""The type of every numpy array, and a quicker np.clip."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def clipped_float(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


def clipped(values: Array, low: Array | float, high: Array | float) -> Array:
    """Several times quicker than np.clip on short arrays."""
    return np.minimum(np.maximum(values, low), high)
