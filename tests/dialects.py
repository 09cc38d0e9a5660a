"""Other servers' habits and a bad network, played in front of real TORCS.

As a script: a stand-in for the patched TORCS in console mode, which crashes on a restart.
"""

import os
import random
import re
import select
import socket
import sys
import threading
from contextlib import closing, suppress

from sim_bridge.torcs.catalog import find_track
from sim_bridge.torcs.race import Race, ScrCar
from sim_bridge.torcs.server import Server, bind


class Patched:
    """Reads one datagram a tick, never drains its queue, and repeats the old controls after a timeout."""

    def __init__(
        self, timeout=5.0, track="g-track-1", port=0, vtorcs=False, faults=0.0, crash_on_restart=False, pause=0.0
    ):
        self.timeout, self.vtorcs, self.faults, self.crash_on_restart, self.pause = (
            timeout,
            vtorcs,
            faults,
            crash_on_restart,
            pause,
        )
        self.server = Server(Race(find_track(track), (ScrCar("car1-trb1"),), 100), public=("127.0.0.1", 0))
        self.front = bind("127.0.0.1", port)
        self.address = f"127.0.0.1:{self.front.getsockname()[1]}"
        self.restarts, self.silent, self.random, self.held = 0, False, random.Random(0), None
        self.done = threading.Event()
        self.thread = threading.Thread(target=self.run, daemon=True)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *error):
        self.done.set()
        self.thread.join(1)
        self.server.close()
        self.front.close()

    def read(self, timeout):
        return self.front.recvfrom(2000) if select.select([self.front], [], [], timeout)[0] else (None, None)

    def deliver(self, state, client):
        luck = self.random.random()
        if self.faults <= luck < 2 * self.faults and not self.held:  # comes after the next
            self.held = state
            return
        copies = 0 if luck < self.faults or self.silent else 2 if luck < 3 * self.faults else 1
        for datagram in [state] * copies + [self.held] * bool(self.held):
            self.front.sendto(datagram, client)
        self.held = None

    def race(self, back, client):
        controls, tick = b"(brake 1)", 0
        while not self.done.is_set():
            state, tick = back.recv(9999), tick + 1
            if state.startswith(b"***"):
                self.front.sendto(state, client)
                return
            if self.vtorcs:
                state = state[: state.index(b"(x ")] + b"(totalDistFromStart 0)(img" + b" 200" * 12288 + b")\0"
            if not self.vtorcs or (tick % 10 == 0 and float(re.search(rb"curLapTime ([^)]+)", state)[1]) > 0):
                self.deliver(state, client)
                reply = self.read(self.timeout)[0]
                controls = b"(gear 1)" if reply and reply.startswith(b"SCR") else reply or controls
                self.done.wait(self.pause)
            if b"(meta 1)" in controls:
                self.restarts += 1
                if self.crash_on_restart:
                    print("Segmentation fault", flush=True)
                    os._exit(139)
            back.send(controls)

    def run(self):
        with closing(socket.socket(socket.AF_INET, socket.SOCK_DGRAM)) as back, suppress(OSError, ValueError):
            back.connect(("127.0.0.1", self.server.ports[0]))
            while not self.done.is_set():
                init, client = self.read(0.05)
                if init and init.startswith(b"SCR"):
                    back.send(init)
                    self.front.sendto(back.recv(99), client)
                    self.race(back, client)


if __name__ == "__main__":
    Patched(port=int(sys.argv[1]), crash_on_restart=True).run()
