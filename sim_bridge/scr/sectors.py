"""The geometry of SCR's opponent sensors. Each tells the metres to the centre of the nearest car in its sector.

The sectors run clockwise from straight behind, so the first half is on the left. A bearing is in radians,
anticlockwise from the nose.
"""

import math

import numpy as np

from sim_bridge.arrays import Array

SECTOR_COUNT = 36
SECTOR_WIDTH = math.tau / SECTOR_COUNT
SECTOR_RANGE = 200.0  # metres; what an empty sector reads
DISTANCE_NOISE = 0.02  # the championship's, as a share of the reading
SECTOR_BEARINGS = np.pi - (np.arange(SECTOR_COUNT) + 0.5) * SECTOR_WIDTH  # of their middles
CONTACT_DISTANCE = 6.0  # metres between centres, within which two cars may be touching


def sector_of(bearings: Array) -> Array:
    return np.floor((np.pi - bearings) * (SECTOR_COUNT / math.tau)).astype(int) % SECTOR_COUNT
