"""Short races, for tests that need no whole lap."""

from contextlib import closing

import numpy as np

from racer.racing.entrants import entrant_of
from racer.racing.runner import LocalRunner, RaceSettings
from sim_bridge.scr.telemetry import Telemetry


def first_ticks(driver, ticks):
    """The followed car's record of a race that is stopped early."""
    return stopped_race(driver, ticks).followed


def stopped_race(driver, ticks):
    seen = []

    def stop(state, controls):
        seen.append(state)
        if len(seen) == ticks:
            raise KeyboardInterrupt

    entrant = entrant_of(driver)
    return LocalRunner([entrant], (*entrant.tracks, "g-track-1")[0], RaceSettings(1)).run([stop])


def assert_races_as_it_acts(driver):
    """Even an untrained driver must get as far in a race as its actions take it in its environment, and point the
    same way. Speed alone tells nothing: a car falls onto the grid, and the aids make it crawl."""
    with closing(driver.make_env(track_limit=10)) as env:
        observation, info = env.reset(seed=0)
        while info["seconds"] < 1.5:
            observation, *_, info = env.step(driver.act(observation, starts=info["seconds"] == 0))
        expected = env.unwrapped.telemetry
    raced = Telemetry(first_ticks(driver, 150).states)
    found = Telemetry(raced.data[np.abs(raced.lap_time - expected.lap_time).argmin()])
    for name, tolerance in (("raced", 0.02), ("speed_x", 0.3), ("angle", 0.001)):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), atol=tolerance, err_msg=name)
