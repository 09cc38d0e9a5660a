"""A learned pilot for a track that it has not been told."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from racer.navigation.mapper import CELL, MAPPING_ANGLES
from racer.navigation.navigator import NEARBY_CELLS, Navigator
from racer.navigation.sketches import SKETCH_NAME, sketch_of
from racer.piloting.caution import CautiousPilot
from racer.policies.protocol import Policy
from sim_bridge.arrays import Array
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.car_spec import CarSpec
from sim_bridge.task.driving.interface import Interface

# Without a map, the car must be able to slow for a hairpin at the end of its sight.
HAIRPIN_SPEED = 13.0  # m/s
BRAKING = 7.5  # m/s²
BLIND_SIGHT = 25.0  # metres, while it is off the road


class NavigatingPilot(CautiousPilot):
    def __init__(
        self, policy: Policy, interface: Interface, car: CarSpec, known: Sequence[TrackMap], *others: Any, **named: Any
    ) -> None:
        """`known` are the tracks that it may recognise. The rest is as for LearnedPilot."""
        super().__init__(policy, interface, car, sketch_of(np.zeros(NEARBY_CELLS), CELL, 12), *others, **named)
        if "ranges" not in self._cockpit.needs:
            self.angles = MAPPING_ANGLES
        assert self._cockpit.atlas
        self.navigator = Navigator(known, self.angles, self._cockpit.atlas, "plan" in interface.observation)
        self._sight = BLIND_SIGHT
        self._decided = self._skipped_work = False

    def __call__(self, state: Telemetry) -> Array:
        self.navigator.follow(state)
        self._sight += 0.3 * (max(float(state.ranges.max()), BLIND_SIGHT) - self._sight)
        self._decided = False
        controls = super().__call__(state)
        # Deciding and mapping take turns, so that each reply is in time.
        self._skipped_work = self._decided and not self._skipped_work
        if not self._skipped_work:
            self.navigator.work()
        return controls

    def _decide(self, telemetry: Telemetry, starts: Array) -> None:
        on_the_map = telemetry.copy()
        on_the_map.from_start[:] = self.navigator.from_start(Telemetry(telemetry.data[0]))
        self._cockpit.atlas, self._decided = self.navigator.atlas, True
        super()._decide(on_the_map, starts)

    def speed_limit(self) -> float:
        if self.navigator.track:
            return super().speed_limit()
        return math.sqrt(HAIRPIN_SPEED**2 + 2 * BRAKING * (self._sight - BLIND_SIGHT))

    @property
    def recognised_track(self) -> str:
        track = self.navigator.track
        return track.name if track and track.name != SKETCH_NAME else ""

    @property
    def own_map(self) -> TrackMap | None:
        return None if self.recognised_track else self.navigator.track

    def status(self) -> str:
        return f"{super().status()}  {self.recognised_track or ('own map' if self.own_map else 'mapping')}"

    def check_server(self, state: Telemetry) -> None:
        """It has no fixed map for the server to differ from."""
        self._server_check.notice_tick(state)
