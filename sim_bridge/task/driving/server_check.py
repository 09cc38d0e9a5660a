"""Warns, once each, when another's server does not suit the driver."""

import logging

from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.driving.interface import Interface

warn = logging.getLogger("sim_bridge").warning
TICKS_MEASURED = 20
LENGTH_TOLERANCE = 2.0  # metres


class ServerCheck:
    def __init__(self, interface: Interface, track: TrackMap | None) -> None:
        self._period, self._track = interface.control_period, track if interface.needs_map else None
        self._ticks: list[float] = []
        self._place: tuple[float, float] | None = None

    def notice_tick(self, state: Telemetry) -> None:
        if len(self._ticks) < TICKS_MEASURED:
            self._ticks.append(float(state.tick))
            tick = sorted(self._ticks)[len(self._ticks) // 2]
            if len(self._ticks) == TICKS_MEASURED and tick > 1.25 * self._period:
                warn(
                    "The server ticks every %.3g s, too slowly for this driver's control period of %g s, so it "
                    "will drive worse. Train one with a control period of %.1g s.",
                    tick,
                    self._period,
                    tick,
                )

    def notice(self, state: Telemetry) -> None:
        self.notice_tick(state)
        from_start, raced = float(state.from_start), float(state.raced)
        if self._track and self._place:
            # At the line distFromStart falls by one lap more than distRaced rises.
            length = (self._place[0] - from_start) + (raced - self._place[1])
            if raced > self._place[1] and length > 100 and abs(length - self._track.length) > LENGTH_TOLERANCE:
                warn(
                    "The server's lap is %.0f m, but the driver's map of %s is %.0f m: it runs another track. "
                    "Load %s there, or use a driver for any track, such as champion.",
                    length,
                    self._track.name,
                    self._track.length,
                    self._track.name,
                )
                self._track = None
        self._place = (from_start, raced)
