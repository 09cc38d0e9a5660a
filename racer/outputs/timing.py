"""The timing tower's figures, from the frames of a film."""

from typing import NamedTuple

import numpy as np

from racer.records.standings import laps_text
from sim_bridge.torcs.frames import Frame


class Line(NamedTuple):
    seat: int
    gap: str


class Timing:
    def __init__(self, lap_length: float) -> None:
        self._lap_length = lap_length
        self._distances: list[float] = []  # of whoever led, at each of these times
        self._times: list[float] = []
        self._final_gaps: dict[int, str] = {}

    def _gap(self, distance: float, time: float) -> str:
        """How long ago the leader was here."""
        if laps_down := int((self._distances[-1] - distance) / self._lap_length):
            return f"+{laps_text(laps_down)}"
        if distance < self._distances[0]:  # still behind the leader's place on the grid
            return ""
        return f"+{time - np.interp(distance, self._distances, self._times):.1f}"

    def lines(self, frame: Frame) -> list[Line]:
        """In the order of the race. Call it for every frame."""
        cars, time = frame.cars, float(frame.followed["time"])
        distances = cars["lap"] * self._lap_length + cars["from_start"]
        if not self._distances or distances.max() > self._distances[-1]:
            self._distances.append(float(distances.max()))
            self._times.append(time)
        lines: list[Line] = []
        for seat in np.argsort(cars["position"]).tolist():
            gap = "out" if cars["removed"][seat] else self._gap(distances[seat], time) if lines else "Leader"
            lines.append(Line(seat, self._final_gaps.setdefault(seat, gap) if cars["finished"][seat] else gap))
        return lines
