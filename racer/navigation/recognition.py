"""Tells which of some maps is the server's track, if any is, by weighing the evidence for each as it comes.

Each map has log odds against a road that only resembles it. They have a ceiling, because two tracks may be the same up
to any point. That makes them Page's CUSUM test: however long a map has fitted, a few misfits in a row refute it.
Among the maps that still fit, their misfits so far, the car's place on the grid and the road's surface decide.
"""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from racer.navigation.evidence import grid_weight, median_bend, noise_of, odometry_weight, ranges_weight, surface_weight
from racer.navigation.map_view import MapView
from racer.navigation.odometry import MOST_ASKEW, gain_doubt, metres_gained
from racer.navigation.sketches import SKETCH_NAME
from sim_bridge.arrays import Array
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import Telemetry

SHORTEST_LAP = 90.0  # metres
LAP_TOLERANCE = 0.25  # metres
LOOKS = 5  # ticks whose readings are weighed together
FOCUS_ANGLES, FOCUS_NOISE = np.radians([-2, -1, 0, 1, 2]), 0.012  # asked for straight ahead; as a share of a reading
NOISES_KEPT = 20  # weighings over which the noise is measured
AT_THE_EDGE = 0.9  # |trackPos| beyond which the odometry is weighed
FELT_STRETCH = 10.0  # metres whose odometry is weighed together
CERTAIN, REFUTED = 5.0, -17.0  # log odds
WEIGHTIEST = 8.0  # of one weighing, so that it takes three to refute a map
FIRST_CHOICE, EXPECTED = 0.5, 10.0  # the first map's head start: enough to choose among copies, or to need disproving
SKETCH_HANDICAP = 1e6  # any surveyed map that fits is better
SLOWEST = 5.0  # km/h; a car that stands would weigh the same view again and again
CREEPING = 1e-5  # km/h; a car that is set down on a level, smooth road keeps no speed at all
SHAKING = 2e-4  # metres, in the second difference of the car's height from tick to tick
SHAKING_SPEED = 30.0  # km/h; a slower car hardly shakes


class Candidate:
    def __init__(self, track: TrackMap) -> None:
        self.track, self._view = track, MapView(track)
        self.odds = 0.0  # by the road's shape
        self.has_fitted = False
        self.misfits = self.by_grid = self.by_surface = 0.0
        self.prior = -SKETCH_HANDICAP * (track.name == SKETCH_NAME)
        self._looks: list[Array] = []
        self._noises: deque[float] = deque(maxlen=NOISES_KEPT)

    @property
    def weight(self) -> float:
        """Against the other candidates."""
        return self.prior + self.misfits + self.by_grid + self.by_surface

    def _weigh(self, weight: float) -> None:
        self.odds = min(self.odds + max(weight, -WEIGHTIEST), CERTAIN)
        self.has_fitted |= self.odds > 0
        self.misfits += max(min(weight, 0), -WEIGHTIEST)

    def look(self, state: Telemetry, angles: Array) -> None:
        if (bounds := self._view.ranges(state, angles, state.ranges)) is not None:
            self._looks.append(np.vstack([state.ranges, bounds]))
        if len(self._looks) == LOOKS:
            readings, least, most = np.stack(self._looks, 1)
            self._noises.append(noise_of(readings))
            self._weigh(ranges_weight(readings, least, most, sum(self._noises) / len(self._noises)))
            self._looks.clear()

    def look_ahead(self, state: Telemetry) -> None:
        """By the focus rays. They come too seldom to refute a map, but tell dirt-1 from dirt-5 on the grid."""
        if (bounds := self._view.ranges(state, FOCUS_ANGLES, state.focus)) is not None:
            weight = ranges_weight(state.focus[None], bounds[:1], bounds[1:], FOCUS_NOISE)
            self.misfits += max(min(weight, 0), -WEIGHTIEST)

    def feel(self, stretch: Sequence[Telemetry], gained: float) -> None:
        """`gained` is by the odometry, over these states."""
        states = Telemetry(np.array([state.data for state in stretch]))
        turns, turn_doubt = self._view.turning(states.from_start)
        leftward = states.track_pos * self.track.at("width", states.from_start) / 2
        expected, aside = turns @ (leftward[1:] + leftward[:-1]) / 2, float(np.abs(leftward).mean())
        self._weigh(odometry_weight(gained - expected, gain_doubt(stretch[0], stretch[-1]) + turn_doubt * aside, aside))


class Recogniser:
    def __init__(self, maps: Sequence[TrackMap], angles: Sequence[float], expects_first: bool = False) -> None:
        """With `expects_first`, the first map is taken to be right until the evidence is against it."""
        self._angles = np.radians(angles)
        self._candidates = [Candidate(track) for track in maps]
        self._expected = self._candidates[0] if expects_first else None
        if self._expected:
            self._expected.prior, self._expected.odds, self._expected.has_fitted = EXPECTED, CERTAIN, True
        elif maps:
            self._candidates[0].prior += FIRST_CHOICE
        self.lap_length = self.line_at = 0.0  # by distRaced; known from the first crossing on
        self._before: Telemetry | None = None
        self._stretch: list[Telemetry] = []  # the latest states beside the road
        self._gained = 0.0  # over those
        self._heights: list[float] = []

    @property
    def best(self) -> TrackMap | None:
        """The likeliest map, or None for none of them."""
        fitting = [candidate for candidate in self._contenders() if candidate.has_fitted]
        if self._expected and self._expected in fitting and not self.lap_length:
            return self._expected.track  # before the line, many tracks look alike
        return max(fitting, key=lambda candidate: candidate.weight).track if fitting else None

    def _contenders(self) -> list[Candidate]:
        """Those whose line is far from the grid wait for the lap's length, which keeps a tick's work small."""
        return [each for each in self._candidates if each.by_grid > -math.inf or each is self._expected]

    def follow(self, state: Telemetry) -> None:
        """Call it on every tick, from the countdown on."""
        before, self._before = self._before, state
        if not before:
            self._weigh_grid(state)
        elif not self.lap_length and before.from_start - state.from_start > SHORTEST_LAP:
            self._weigh_lap(before, state)
        shortest = float(state.from_start) - LAP_TOLERANCE
        self._candidates = [each for each in self._candidates if each.track.length > shortest]
        if self._candidates and state.from_start >= 0:
            self._weigh_ranges(state)
            self._weigh_odometry(before or state, state)
            self._weigh_ride(state)
        self._candidates = [each for each in self._candidates if each.odds > REFUTED]

    def _weigh_grid(self, state: Telemetry) -> None:
        for candidate in self._candidates:
            candidate.by_grid = grid_weight(float(state.from_start), candidate.track)
        self._weigh_surface(state, shaken=abs(float(state.speed_x)) + abs(float(state.speed_y)) > CREEPING)

    def _weigh_lap(self, before: Telemetry, state: Telemetry) -> None:
        """At the line distFromStart falls by one lap more than distRaced rises."""
        self.lap_length = length = float(before.from_start - state.from_start + state.raced - before.raced)
        self.line_at = float(state.raced - state.from_start)
        self._candidates = [each for each in self._candidates if abs(each.track.length - length) < LAP_TOLERANCE]
        for candidate in self._candidates:
            candidate.by_grid = 0.0  # it was only a guess at the length

    def _weigh_ranges(self, state: Telemetry) -> None:
        if not (abs(state.angle) < MOST_ASKEW and state.ranges.min() > 0):
            return
        is_new_view, contenders = state.counting_down or abs(state.speed_x) > SLOWEST, self._contenders()
        for candidate in contenders:
            if is_new_view:
                candidate.look(state, self._angles)
            if len(contenders) > 1 and state.focus.min() > 0:
                candidate.look_ahead(state)

    def _weigh_odometry(self, before: Telemetry, state: Telemetry) -> None:
        is_beside = abs(state.track_pos) > AT_THE_EDGE
        if not (self._stretch and is_beside) or (gained := metres_gained(before, state)) is None:
            self._stretch, self._gained = [state], 0.0
            return
        self._stretch.append(state)
        self._gained += gained
        if state.from_start - self._stretch[0].from_start > FELT_STRETCH:
            for candidate in self._contenders():
                candidate.feel(self._stretch, self._gained)
            self._stretch, self._gained = [state], 0.0

    def _weigh_ride(self, state: Telemetry) -> None:
        """Only between twins, which have the same length and shape: a map tells little of how the car will ride."""
        on_the_road = abs(state.track_pos) < 1
        if not (self.lap_length and len(self._candidates) > 1 and on_the_road and state.speed_x > SHAKING_SPEED):
            self._heights.clear()
            return
        self._heights.append(float(state.z))
        if len(self._heights) == LOOKS:
            shaking = median_bend(np.array(self._heights))
            self._heights.clear()
            if math.isfinite(shaking):  # some servers send no height
                self._weigh_surface(state, shaken=shaking > SHAKING)

    def _weigh_surface(self, state: Telemetry, shaken: bool) -> None:
        for candidate in self._contenders():
            candidate.by_surface += surface_weight(shaken, float(state.from_start), candidate.track)
