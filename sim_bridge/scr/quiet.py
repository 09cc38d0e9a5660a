"""Keeps Python's own pauses out of a server's reply window."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def undisturbed(wanted: bool = True) -> Iterator[None]:
    """No garbage collection, and other threads give way within half a millisecond."""
    collecting, interval = gc.isenabled(), sys.getswitchinterval()
    if wanted:
        gc.disable()
        sys.setswitchinterval(0.0005)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
        if collecting:
            gc.enable()
