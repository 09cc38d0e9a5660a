"""The ways in which real patched servers die or end a race, played in front of real TORCS."""

import math
import re
import socket
import threading
from contextlib import closing, suppress

from sim_bridge.scr.codec import decode_state
from sim_bridge.torcs.catalog import find_track
from sim_bridge.torcs.race import Race, ScrCar
from sim_bridge.torcs.server import Server, bind


def ray_is_fatal(state, degrees):
    """On e-track-1, as measured with the patch's own range finders."""
    across, direction = float(state.track_pos), degrees + math.degrees(state.angle)
    return 783.5 < state.from_start < 797 and abs(across) <= 1 and 2 + 2.15 * across <= direction <= 3 + 3.12 * across


class WindowsServer:
    """Like wtorcs.exe with its window. `death` says why it has exited, if it has.

    It sends no state after the flag. `company` starts beside the client. At `until` metres it ends the race.
    """

    def __init__(self, track="g-track-1", car="car1-trb1", laps=1, company=(), until=math.inf):
        self.race = Race(find_track(track, "1.3.4"), (ScrCar(car), *company), laps)
        self.until, self.death, self.restarts, self.ticks = until, "", 0, 0
        self.angles, self.laps, self.replies = [], [], []
        self.may_start, self.ended = threading.Event(), threading.Event()
        self.may_start.set()

    def __enter__(self):
        self.torcs = Server(self.race)
        self.front = bind("127.0.0.1", 0)
        self.front.settimeout(60)
        self.port = self.front.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.thread = threading.Thread(target=self.run, daemon=True)
        self.thread.start()
        return self

    def __exit__(self, *error):
        self.torcs.close()
        self.front.close()

    def outcome(self):
        assert self.ended.wait(120)
        return self.death or "alive"

    def run(self):
        with closing(socket.socket(socket.AF_INET, socket.SOCK_DGRAM)) as back, suppress(OSError):
            back.connect(("127.0.0.1", self.torcs.ports[0]))
            init, client = self.front.recvfrom(1000)
            self.angles = [float(angle) for angle in init[init.index(b"init") + 4 : -1].split()]
            self.front.connect(client)  # so that a closed port fails the next read, as Winsock has it
            back.send(init)
            self.front.send(back.recv(99))
            self.may_start.wait(60)
            self.front.settimeout(5)
            try:
                self.drive(back)
            except ConnectionError:
                self.death = "a client's port has closed"
        self.ended.set()

    def drive(self, back):
        controls = b"(focus 0)"
        while (state := decode_state(datagram := back.recv(9999))) and state.raced < self.until:
            if state.laps > len(self.laps):
                self.laps.append(round(float(state.last_lap_time), 3))
            if len(self.laps) == self.race.laps:
                break
            focus = float(re.search(rb"focus (\S+?)\)|$", controls)[1] or 0)
            rays = [*self.angles, *((focus if abs(focus) <= 90 else 0) + offset for offset in range(-2, 3))]
            if self.race.track.name == "e-track-1" and any(ray_is_fatal(state, ray) for ray in rays):
                self.death = f"a ray at {state.from_start:.0f} m"
                self.front.close()
                return
            self.front.send(datagram[: datagram.index(b"(x ")] + datagram[datagram.index(b"(track ") :])
            self.ticks += 1
            with suppress(TimeoutError):
                self.replies.append(reply := self.front.recv(1000))
                controls = b"(gear 1)" if reply.startswith(b"SCR") else reply
            if b"(meta 1)" in controls:
                self.restarts += 1
                self.front.send(b"***restart***\0")
                return
            back.send(controls)
        self.front.send(b"***shutdown***\0")
