"""The type of every numpy array."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
