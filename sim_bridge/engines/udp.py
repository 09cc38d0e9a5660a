"""The UDP engine: one car in TORCS's whole race engine, ours or another's, driven tick by tick."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.engines.connection import Connection
from sim_bridge.engines.hosts import Host
from sim_bridge.engines.protocol import PERIOD, Kind, Reply
from sim_bridge.errors import TorcsFault
from sim_bridge.scr.telemetry import COUNTDOWN_CONTROLS, FOCUS, Telemetry
from sim_bridge.task.driving.aids import Aids
from sim_bridge.torcs.frames import fetch_frame, fetch_picture

NO_READING = np.full(5, -1.0)


def _erand48(seed: float) -> Iterator[float]:
    """POSIX's random numbers, which the batch uses, so that the same replies are late in both engines."""
    state = int(seed * 2**48)
    while True:
        state = (0x5DEECE66D * state + 0xB) % 2**48
        yield state / 2**48


class UdpEngine(Connection):
    """An Engine with one race of one car. Only GRID can start an episode."""

    races = cars_per_race = 1

    def __init__(
        self,
        host: Host,
        angles: Sequence[float],
        *,
        aids: Aids,  # for one car
        on_tick: Callable[[Telemetry], None] | None = None,
    ) -> None:
        super().__init__(host, angles)
        self._aids, self._on_tick = aids, on_tick
        self._state = Telemetry(Telemetry.blank(1).data[0])
        self._period = np.zeros(1, PERIOD)
        self._in_force: Array | None = None  # the controls, which a late reply leaves as they are
        self.focus: float | None = None  # degrees, to ask the focus sensor for with every reply
        self._focus_reading = NO_READING

    def send(self, commands: Array) -> None:
        self._command = command = commands.copy()[0]
        if command["kind"] == Kind.DRIVE:
            self._period["seconds"] = 0
            self._random = _erand48(command["late_seed"])
            self._send_controls()

    def receive(self) -> Reply | None:
        kind = self._command["kind"]
        try:
            if kind == Kind.DRIVE and not self._finish_tick():
                self._send_controls()
                return None
            if kind == Kind.GRID:
                self._start_episode()
            if kind == Kind.SENSE and not self.race_over:
                self._take_picture()
        except TorcsFault as fault:
            raise self.explain(fault) from None
        extra = {name: [value] for name, value in self._state.extra.items()}
        return Reply(Telemetry(self._state.data[None], extra), self._period, self.race_over)

    def _take_picture(self) -> None:
        if self.client and self.server and (view := self.server.view) and view.car_cameras:
            self._state.extra["picture"] = fetch_picture(self.server, self.client, view.followed)

    def _send_controls(self) -> None:
        assert self.client
        command = self._command
        if self._in_force is None or next(self._random) >= command["late_share"]:
            wished = np.array([[command["steering"], command["throttle"], command["brake"]]])
            gear = None if np.isnan(command["gear"]) else command["gear"]
            self._in_force = self._aids.controls(Telemetry(self._state.data[None]), wished, gear)[0].copy()
        if self.focus is not None:
            self._in_force[FOCUS] = self.focus
        self.client.send(self._in_force)

    def _finish_tick(self) -> bool:
        """Returns whether the control period is over. Ticks vary in length, so it ends on the nearest."""
        previous_angle = self._state.angle
        self._next_state()
        if self.race_over:
            return True
        if self._on_tick:
            self._on_tick(self._state)
        tick, period = self._state.tick, self._period[0]
        period["seconds"] += tick
        period["angle_rate"] = (self._state.angle - previous_angle) / tick
        return not period["seconds"] + tick / 2 < self._command["period"]

    def _next_state(self) -> None:
        assert self.client
        state = self.client.receive()
        self.race_over = state is None
        self._state = state or self._state
        if self.focus is not None and self._state.focus[0] >= 0:
            self._focus_reading = self._state.focus

    def _start_episode(self) -> None:
        self.join()
        assert self.client
        self._in_force = None
        self._period[:] = 0
        self._next_state()
        while not self.race_over and self._state.counting_down:
            self.client.send(COUNTDOWN_CONTROLS)
            self._next_state()
        if self.race_over:
            raise TorcsFault("The server ended the race before it began.")

    def take_focus(self) -> Array:
        """The reading that has come since the last call. The sensor answers on one tick a second."""
        reading, self._focus_reading = self._focus_reading, NO_READING
        return reading

    def pictures(self) -> list[Array]:
        assert self.server and self.client
        return [fetch_frame(self.server, self.client)]
