"""Loads the C libraries that stand in for numpy code, and hands arrays to them."""

import ctypes
from importlib.util import find_spec

import numpy as np

from sim_bridge.arrays import Array


def load_library(module: str) -> ctypes.CDLL | None:
    """None where it was not built."""
    spec = find_spec(module)
    return ctypes.PyDLL(spec.origin) if spec else None


def first_number(array: Array) -> ctypes.c_double:
    """For C, which reads on from there. Asking numpy for the address would take longer than most of the calls."""
    is_ready = array.flags.carray and array.dtype == np.float64
    return ctypes.c_double.from_buffer((array if is_ready else array.astype(float, order="C")).data)
