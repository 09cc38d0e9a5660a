"""Starts the process of a local collector, which then waits to be told its run.

Run as a script, this file is that process.
"""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

from racer.importing import without_garbage_collection

SINGLE_THREADED = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
SOCKET_BUFFER = 1 << 20  # bytes
Launched = tuple[subprocess.Popen[bytes], Connection]
_started_early: list[Launched] = []


def child_environment() -> dict[str, str]:
    """With `python -P`, a child finds the modules that we do, the user's reward among them, and no others."""
    return {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}


def launch() -> Launched:
    """The process, and the line to it."""
    if _started_early:
        return _started_early.pop()
    near, far = socket.socketpair()
    for end in (near, far):
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SOCKET_BUFFER)
    with far:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "racer.collect.launching", str(far.fileno())],
            pass_fds=[far.fileno()],
            env=child_environment() | SINGLE_THREADED,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
    return process, Connection(near.detach())


@contextmanager
def one_started_early() -> Iterator[None]:
    """The next `launch` within this gets a process that has had a head start."""
    _started_early.append(launch())
    try:
        yield
    finally:
        while _started_early:
            process, line = _started_early.pop()
            line.close()
            process.kill()
            process.wait()


if __name__ == "__main__":
    with without_garbage_collection():
        from racer.collect.serving import serve
    with suppress(ConnectionError, EOFError):
        serve(Connection(int(sys.argv[1])))
