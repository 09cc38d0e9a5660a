"""Shortens the start of our own processes, which is mostly imports."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """Around large imports. What they make stays in use, so the collector would search it again and again in vain."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # these two move all objects to the oldest generation, which is seldom searched
        gc.unfreeze()
        gc.enable()
