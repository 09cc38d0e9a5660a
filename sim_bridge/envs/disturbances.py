"""What makes some episodes harder than the simulation alone would: noisy sensors and sketched maps."""

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.road.atlas import Atlas
from sim_bridge.scr.sectors import DISTANCE_NOISE
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.scoring.episode import Episode

RANGE_NOISE = 0.1  # the standard deviation of the championship's, as a share of the reading


class Disturbances:
    def __init__(self, episode: Episode, atlas: Atlas | None, cars: int) -> None:
        self._episode, self._atlas = episode, atlas
        self._noisy, self._sketched = np.zeros((2, cars), bool)

    def start(self, cars: Array, allowed: Array, random: np.random.Generator) -> None:
        """Draws the lot of these cars' new episodes."""
        if self._episode.noisy_share:
            self._noisy[cars] = (allowed & (random.random(len(cars)) < self._episode.noisy_share))[cars]
        if self._episode.sketch_share and self._atlas:
            self._sketched[cars] = (allowed & (random.random(len(cars)) < self._episode.sketch_share))[cars]
            self._atlas.use_sketches(self._sketched)

    def add_noise(self, readings: Array, spread: float, cars: Array, random: np.random.Generator) -> None:
        if self._episode.noisy_share and (noisy := self._noisy & cars).any():
            readings[noisy] *= random.normal(1, spread, readings[noisy].shape)

    def blur_ranges(self, state: Telemetry, cars: Array, random: np.random.Generator) -> None:
        self.add_noise(state.ranges, RANGE_NOISE, cars, random)

    def blur_opponents(self, state: Telemetry, cars: Array, random: np.random.Generator) -> None:
        self.add_noise(state.opponents, DISTANCE_NOISE, cars, random)
