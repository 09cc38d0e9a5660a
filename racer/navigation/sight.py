"""How fast a car may go on a road that it knows only as far as it sees."""

import math

from sim_bridge.scr.telemetry import Telemetry

# The car must be able to slow for a hairpin at the end of its sight.
HAIRPIN_SPEED = 13.0  # m/s
BRAKING = 7.5  # m/s²
BLIND_SIGHT = 25.0  # metres, while it is off the road
SIGHT_RATE = 0.3  # per tick; it smooths the noise


class Sight:
    """No range finder may point straight ahead. The focus rays do, about once a second, when ScrClient probes."""

    def __init__(self) -> None:
        self._metres = BLIND_SIGHT
        self._focused_until = -math.inf  # by distRaced

    def follow(self, state: Telemetry) -> None:
        """Call it on every tick."""
        if state.focus.max() > 0:
            self._focused_until = float(state.raced + state.focus.max())
        seen = max(float(state.ranges.max()), self._focused_until - float(state.raced))
        self._metres += SIGHT_RATE * (max(seen * (state.ranges.max() > 0), BLIND_SIGHT) - self._metres)

    @property
    def speed_limit(self) -> float:
        """In m/s."""
        return math.sqrt(HAIRPIN_SPEED**2 + 2 * BRAKING * max(self._metres - BLIND_SIGHT, 0))
