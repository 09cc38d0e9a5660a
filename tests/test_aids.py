"""The batch's aids are written in C, and those of races and exported files in Python. They must drive alike."""

import gymnasium
import numpy as np
import pytest

from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.car_spec import CarSpec
from sim_bridge.task.driving.aids import Aids
from sim_bridge.task.driving.interface import NO_AIDS, Interface


def hard_lap(transport, settings):
    """Flat out and hard on the brakes in turn, so that every aid has work to do."""
    lenient = {"end_on_foul": False, "damage_limit": 1e4, "track_limit": 9, "end_backwards": False, "stall_time": 99}
    settings = lenient | settings | {"track": "e-track-5", "observation": ("motion",), "transport": transport}
    with gymnasium.make("sim_bridge/Torcs-v0", **settings) as env:
        rows, gears, info = [env.reset()[0]], set(), {"lap_time": 0, "seconds": 0}
        while not info["lap_time"] and info["seconds"] < 45:
            state = env.unwrapped.telemetry
            pedal = -1 if info["seconds"] % 14 > 12 else 1 if abs(state.speed_y) < 6 else 0
            action = np.clip([4 * state.angle - 0.6 * state.track_pos, pedal], -1, 1).astype(np.float32)
            observation, _, _, _, info = env.step(action)
            rows.append(observation)
            gears.add(int(state.gear))
    assert len(gears) >= 3
    return np.array(rows), info["lap_time"], info["seconds"]


@pytest.mark.parametrize("settings", [{}, NO_AIDS, {"car": "p406", "control_period": 0.06, "shift_slip": 0.2}])
def test_both_drive_the_same_lap_to_the_last_digit(settings):
    np.testing.assert_equal(hard_lap("batch", settings), hard_lap("udp", settings))


@pytest.mark.parametrize("settings", [{}, NO_AIDS])
def test_a_car_gets_the_same_controls_alone_as_among_others(settings):
    cars, random = 2000, np.random.default_rng(0)
    state, wished = Telemetry.blank(cars), random.uniform([-1, 0, 0], 1, (cars, 3))
    state.speed_x[:], state.gear[:] = random.uniform(-30, 330, cars), random.integers(-1, 8, cars)
    state.wheel_spin[:] = state.speed_x[:, None] / 1.2 * random.uniform(0, 2, (cars, 4))
    alone, together = (Aids(Interface(**settings), CarSpec(), count) for count in (1, cars))
    expected = [alone.controls(Telemetry(state.data[[car]]), wished[[car]])[0].copy() for car in range(cars)]
    np.testing.assert_array_equal(together.controls(state, wished), expected)
