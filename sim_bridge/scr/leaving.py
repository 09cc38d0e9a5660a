"""Keeps a client's port open to the end of a shared race, however the client itself ends.

The Windows server exits, and with it every car's race, as soon as it sends a state to a port that has been closed.
"""

import socket
import subprocess
import sys
import threading
from contextlib import suppress

# It shares the client's socket, and sleeps until the client says so or dies. Then it parks the car.
# Only `racer serve` confirms a second greeting, and that server copes with a closed port.
KEEPER_PROGRAM = """
import re, socket, sys
LONGEST_PAUSE, LONGEST_LAP = 600, 3000  # seconds; a patched server eliminates a parked car long before
sys.stdin.buffer.read(1)
port, silence = socket.socket(fileno=int(sys.argv[1])), 0
port.settimeout(1)
port.send(sys.argv[2].encode())
while silence < LONGEST_PAUSE:
    try:
        clock = re.search(rb"curLapTime ([-+.e0-9]+)", datagram := port.recv(65535))
        if datagram.startswith(b"***") or (clock and float(clock[1]) > LONGEST_LAP):
            break
        silence = 0
    except socket.timeout:
        silence += 1
    port.send(b"(accel 0)(brake 1)(gear 0)(steer 0)(focus 90)")  # if the server has gone, this ends us
"""


class PortKeeper:
    def __init__(self, port: socket.socket, greeting: bytes) -> None:
        port.set_inheritable(True)
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", KEEPER_PROGRAM, str(port.fileno()), greeting.decode()],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            close_fds=False,  # the only way to hand over a socket that Windows has too
            start_new_session=True,  # out of the reach of Ctrl-C; the flag below does that on Windows
            creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
        )
        port.set_inheritable(False)

    def take_over(self) -> None:
        threading.Thread(target=self._process.wait, daemon=True).start()
        self._release(b"!")

    def dismiss(self) -> None:
        self._process.kill()
        self._process.wait()
        self._release(b"")

    def _release(self, word: bytes) -> None:
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as pipe:
            pipe.write(word)
