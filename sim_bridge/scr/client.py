"""The SCR client: one car on one server, kept in step with it."""

import math
import selectors
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError, TorcsFault
from sim_bridge.scr.codec import IDENTIFIED, RESTART, SHUTDOWN, decode_state, encode_controls, encode_init
from sim_bridge.scr.leaving import PortKeeper
from sim_bridge.scr.rays import Swerve, focus_across_the_road, focus_is_risky, has_fatal_place
from sim_bridge.scr.telemetry import FOCUS, META, Telemetry, make_controls

LARGEST_DATAGRAM = 65535
PROBE_GAP = 1.1  # simulated seconds; the focus sensor answers once a second
NEAR = 150.0  # metres; with no car in sight the sensor reads 200, give or take its noise
LAP_EDGE = 2.0  # a clock that falls by more than this has started a new lap
PHYSICS_STEP = 0.002  # seconds; TORCS times laps in these
TICKS_TO_THE_FLAG = 3  # at most, from the last state that came, since one or two may be lost


def parse_address(text: str) -> tuple[str, int]:
    host, colon, port = text.strip().rpartition(":")
    if not colon:
        host, port = ("", port) if port.isdecimal() else (port, "3001")
    if not (port.isdecimal() and 0 < int(port) < 65536):
        raise RacerError(f"{text!r} is no address. Write HOST:PORT, such as localhost:3001.")
    return host or "localhost", int(port)


def _elapsed(before: Telemetry, after: Telemetry) -> float:
    """Simulated seconds between two states; 0 or less if the second is a repeat or came out of order."""
    seconds = float(after.lap_time) - float(before.lap_time)
    if seconds < -LAP_EDGE and after.raced >= before.raced:
        seconds += float(after.last_lap_time)
    elif seconds > LAP_EDGE and abs(after.lap_time - before.last_lap_time) < LAP_EDGE and after.raced < before.raced:
        return 0
    return round(seconds, 3)


def _lap_between(before: Telemetry, after: Telemetry) -> float:
    """The track's length if the car has crossed the line, and otherwise about 0."""
    return float(before.from_start) - float(after.from_start) + (float(after.raced) - float(before.raced))


def _state_at_the_flag(last: Telemetry, length: float, tick: float) -> Telemetry | None:
    """A race may end with no state after its flag. This stands in for it, if the car was about to cross the line."""
    way, speed = length - float(last.from_start), float(last.speed_x) / 3.6 * math.cos(last.angle)
    if not (-1 < way < TICKS_TO_THE_FLAG * tick * speed and last.raced > (last.laps + 0.5) * length and speed > 0):
        return None
    state, seconds = last.copy(), PHYSICS_STEP * max(1, math.ceil(way / speed / PHYSICS_STEP))
    state.last_lap_time[...], state.lap_time[...], state.tick[...] = last.lap_time + seconds, 0, seconds
    state.laps[...], state.from_start[...], state.raced[...] = last.laps + 1, 0, last.raced + way
    return state


class ScrClient:
    """A patched server reads one datagram a tick, so one surplus reply would delay all later ones.

    Two things undo that. A reply is withheld when a newer state has already come. And once a second,
    unless the driver uses the focus sensor itself, a focus request measures how late replies take effect.

    It also keeps such a server alive: see `rays` and `leaving`.
    """

    def __init__(
        self,
        address: tuple[str, int],
        angles: Sequence[float],
        *,
        patience: float = 10.0,  # seconds of silence before giving up
        lock_step: bool = False,  # the server is ours: it waits, loses nothing and sends its own clock
        alive: Callable[[], bool] = lambda: True,
        client_id: str = "SCR",  # which the server must expect
    ) -> None:
        self.address, self._init = address, encode_init(angles, client_id)
        self._patience, self._lock_step, self._alive = patience, lock_step, alive
        self._socket: socket.socket | None = None
        self._swerve = Swerve(angles)
        self._keeper: PortKeeper | None = None
        self.states = 0
        self.misses = 0  # ticks that the server drove without a fresh reply
        self.dropped = 0  # datagrams that were garbled, repeated or out of order
        self._begin_race()

    def _begin_race(self) -> None:
        self.racing = False
        self.has_company = False  # whether another car has shown itself in this race
        self.lag = 0  # ticks by which replies were late, as last measured
        self.tick = 0.0  # the server's, as measured
        self._latest: Telemetry | None = None
        self._unread = self._ended = False
        self.shut_down = False  # the server has ended the race, and will not start another
        self._surplus, self._probe_age, self._since_focus = 0, -1, 0.0
        self._length = 0.0  # of the track, once the car has crossed the line
        self._focus_diverted = False  # the focus sensor looks where we sent it, and not where the driver did
        self._expected = False  # the server has taken us into its race, and as far as we know it still runs

    @property
    def is_alone(self) -> bool:
        """Before its first state a race may be waiting for other cars."""
        return self._latest is not None and not self.has_company

    def _read(self, patience: float) -> bytes | None:
        assert self._socket
        if not self._arrivals.select(patience):
            return None
        try:
            return self._socket.recv(LARGEST_DATAGRAM)
        except BlockingIOError:
            return None

    def write(self, datagram: bytes) -> None:
        assert self._socket
        with suppress(ConnectionError):  # the next read reports a server that has gone
            self._socket.send(datagram)

    def connect(self, patience: float = 5.0) -> None:
        """Identifies from a new socket, so that nothing from an earlier race can arrive."""
        self.close()
        self._begin_race()
        host, port = self.address
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._arrivals = selectors.DefaultSelector()  # far quicker than a timeout that changes on every tick
        self._arrivals.register(self._socket, selectors.EVENT_READ)
        try:
            self._socket.connect(self.address)
        except (OSError, UnicodeError) as error:
            raise RacerError(f"Cannot reach {host}:{port}: {error}. Check the host's name.") from None
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline and self._alive():
            self.write(self._init)
            try:
                datagram = self._read(1.0)
            except ConnectionError:
                time.sleep(0.05)
                continue
            if datagram is not None and not datagram.startswith(IDENTIFIED):
                self._take(datagram)  # a state shows as well that we are known
            if self._unread or (datagram or b"").startswith(IDENTIFIED):
                self.racing = self._expected = True
                return
        raise TorcsFault(
            f"No SCR server answered at {host}:{port} in {patience:g} s: stock TORCS has no SCR server; try "
            "`racer serve`. A patched TORCS must be waiting at the start of a race, with no other client on that port."
        )

    def _take(self, datagram: bytes) -> None:
        if datagram.startswith(b"***"):
            self._ended |= datagram.startswith((SHUTDOWN, RESTART))
            self.shut_down |= datagram.startswith(SHUTDOWN)
            return
        state, before = decode_state(datagram), self._latest
        if state is None or not (self._lock_step or self._keep_time(before, state)):
            self.dropped += 1
            return
        self.misses += self._unread
        self.states += 1
        if not (self._lock_step or self.has_company):
            self.has_company = float(state.position) > 1 or min(state.opponents.tolist()) < NEAR
            if self.has_company:
                self._start_keeper()
        self._latest, self._unread = state, True

    def _start_keeper(self) -> None:
        assert self._socket
        with suppress(OSError):  # the race is worth more than the precaution
            self._keeper = self._keeper or PortKeeper(self._socket, self._init)

    def _keep_time(self, before: Telemetry | None, state: Telemetry) -> bool:
        """Fills in the tick and the laps, and follows the probe. False if the state is not a new one."""
        if before is None:
            state.tick[...], state.laps[...] = 0.02, 0
            return True
        seconds = _elapsed(before, state)
        if seconds <= 0:
            return False
        clock, clock_before = float(state.lap_time), float(before.lap_time)
        state.tick[...] = seconds + (before.tick if self._unread else 0)
        state.laps[...] = float(before.laps) + (clock < clock_before)
        self.tick = min(self.tick or seconds, seconds)
        if not clock_before < 0 <= clock:  # the clock is reset at the green light
            self.misses += max(0, round(seconds / (1.1 * self.tick)) - 1)
        if not self._length and (lap := _lap_between(before, state)) > 50:
            self._length = lap
        self._since_focus += seconds
        if state.focus[0] >= 0:
            if self._probe_age >= 0:
                self.lag = self._surplus = self._probe_age
            self._probe_age, self._since_focus = -1, 0.0
            if self._focus_diverted:
                state.focus[...] = -1
        elif self._probe_age >= 0:
            self._probe_age += 1
            if self._probe_age > 25 or not abs(state.track_pos) <= 1:  # lost, or the sensor is blind
                self._probe_age, self._since_focus = -1, 0.0
        return True

    def _drain(self) -> None:
        with suppress(ConnectionError):
            for _ in range(1000):
                if (datagram := self._read(0)) is None:
                    break
                self._take(datagram)

    def receive(self, patience: float = 0) -> Telemetry | None:
        """The newest state, or None once the server has ended the race. `patience` may lengthen the wait."""
        patience = max(patience, self._patience)
        deadline = time.monotonic() + patience
        gone = False
        while not (self._unread or self._ended):
            try:
                datagram = self._read(0.25)
            except ConnectionError:  # the system reports this ahead of datagrams that came earlier
                datagram, gone = None, True
                self._drain()
            if datagram is not None:
                self._take(datagram)
            elif not (self._latest or self._lock_step or gone):  # the race may be waiting for other clients
                self._start_keeper()
            if not (self._unread or self._ended) and (
                time.monotonic() > deadline or (datagram is None and (gone or not self._alive()))
            ):
                self._drain()
                if not (self._unread or self._ended):
                    raise self._silence(gone, patience)
        if not self._lock_step:
            self._drain()
        if not self._unread and self.shut_down and self._latest and self._length:
            self._latest = _state_at_the_flag(self._latest, self._length, self.tick)
            self._unread = self._latest is not None
        if not self._unread:
            self.racing = False
            return None
        self._unread = False
        return self._latest

    def _silence(self, gone: bool, patience: float) -> TorcsFault:
        self.racing = False
        server = "The server at {}:{}".format(*self.address)
        if gone:
            self._expected = False
            return TorcsFault(f"{server} closed its port in mid-race: TORCS has ended or crashed.")
        if self._latest is None:
            return TorcsFault(
                f"{server} did not start the race in {patience:g} s. Each of its SCR cars needs a client."
            )
        return TorcsFault(
            f"{server} fell silent for {patience:g} s. TORCS is paused or hung, or it has eliminated the car "
            "for a slow lap, or for damage or fuel (see its -nodamage and -nofuel)."
        )

    def _made_safe(self, state: Telemetry, controls: Array) -> Array:
        """With the focus rays and the range finders off the fatal place, or else with the probe if one is due."""
        is_fatal, is_idle = has_fatal_place(self._length), abs(controls[FOCUS]) > 90
        controls = (self._swerve.steered(state, controls) if is_fatal else controls).copy()
        if is_fatal and focus_is_risky(state):
            controls[FOCUS], self._probe_age, self._focus_diverted = focus_across_the_road(state), -1, True
        elif self._focus_diverted:  # until late replies have taken effect
            self._focus_diverted = is_idle and self._since_focus < PROBE_GAP
        elif is_idle and self._probe_age < 0 and self._since_focus > PROBE_GAP:
            controls[FOCUS], self._probe_age = 0, 0
        return controls

    def send(self, controls: Array) -> None:
        if not self._lock_step and self._latest:
            self._drain()
            if self._unread or self._surplus:
                self._surplus = max(0, self._surplus - 1)
                self.misses += 1
                return
            controls = self._made_safe(self._latest, controls)
        if not self._ended:
            self.write(encode_controls(controls))

    def request_restart(self) -> None:
        """Sends one restart, and another only if states that keep coming show the first was lost."""
        controls = make_controls()
        controls[META] = 1
        for _ in range(3):
            self._drain()
            if self._ended:
                break
            self.write(encode_controls(controls))
            seen, sent_at, quiet = self.states, time.monotonic(), False
            misses = self.misses
            with suppress(ConnectionError):
                while not (self._ended or quiet or time.monotonic() - sent_at > 2):
                    datagram = self._read(1.0)
                    quiet = datagram is None
                    self._take(datagram or IDENTIFIED)
            self.misses = misses
            if self._ended or quiet or self.states == seen:
                break
        self.racing = self._expected = False

    def close(self) -> None:
        if self._socket:
            self._leave()
            self._arrivals.close()
            self._socket.close()
        self._socket, self._keeper, self.racing = None, None, False

    def _leave(self) -> None:
        if self._expected and not (self._lock_step or self._ended or self.is_alone):
            self._start_keeper()
            if self._keeper:
                self._keeper.take_over()
        elif self._keeper:
            self._keeper.dismiss()
