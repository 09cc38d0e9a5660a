"""The stock maps that come with the package."""

import numpy as np

from racer.navigation.packed_maps import pack_maps, unpack_maps
from racer.navigation.shipped_maps import shipped_maps
from sim_bridge.torcs.stock_maps import stock_maps


def test_the_shipped_maps_are_those_of_todays_survey():
    """If they are not, run benchmarks/survey_stock.py."""
    surveyed = {track.name: track for track in stock_maps()}
    assert len(shipped_maps()) == 38
    for shipped in shipped_maps():
        assert abs(shipped.length - surveyed[shipped.name].length) < 1e-3, shipped.name
        np.testing.assert_allclose(shipped.samples, surveyed[shipped.name].samples, atol=1e-3, err_msg=shipped.name)


def test_packing_loses_nothing():
    maps = stock_maps()[:3]
    for before, after in zip(maps, unpack_maps(pack_maps(maps)), strict=True):
        assert (before.name, before.length) == (after.name, after.length)
        assert before.samples.tobytes() == after.samples.tobytes()
