"""A car in a batch must act exactly as it would alone, whichever of the others decide with it."""

from dataclasses import replace

import numpy as np
import pytest

import racer
from racer.policies.agent import Agent
from racer.policies.network import NetworkPolicy
from racer.policies.shapes import Shapes
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.car_spec import CarSpec
from sim_bridge.task.driving.cockpit import Cockpit
from sim_bridge.task.driving.interface import Interface

CARS = 9
STACKED = Shapes(20, 2, (-1.0, -1.0), (1.0, 1.0), stack=3)


def random_policy(shapes, head="td3", members=1):
    features, sizes = shapes.inputs, {}
    if shapes.image:
        features, channels = 64 + (shapes.frame - shapes.pixels) * shapes.stack, shapes.stack
        for index, (outputs, size) in enumerate([(16, 4), (32, 3)]):
            sizes |= {f"encoder.{index}.weight": (outputs, channels, size, size), f"encoder.{index}.bias": (outputs,)}
            channels = outputs
        sizes |= {"encoder.out.weight": (64, channels * 9), "encoder.out.bias": (64,)}
    for name, inputs, outputs in (("actor", features, shapes.actions), ("critic", features + shapes.actions, 1)):
        sizes |= {f"{name}.0.weight": (members, inputs, 128), f"{name}.0.bias": (members, 1, 128)}
        sizes |= {f"{name}.1.weight": (members, 128, outputs), f"{name}.1.bias": (members, 1, outputs)}
    random = np.random.default_rng(0)
    weights = {name: random.standard_normal(size, np.float32) / 10 for name, size in sizes.items()}
    weights |= {"encoder.strides": np.array([4, 2])} if shapes.image else {}
    return NetworkPolicy(head, shapes, weights, layer_norm=True)


class Summing:
    """A recurrent policy with a state of its own kind, as another library's has."""

    shapes = STACKED

    def act(self, observations, state=None, starts=None, random=None):
        total = observations[:, :2] + (0 if state is None else state["total"] * ~starts[:, None])
        return np.tanh(total), {"total": total}


POLICIES = {
    "champion": lambda: racer.load("champion").policy,
    "stacked frames": lambda: random_policy(STACKED),
    "several actors": lambda: random_policy(STACKED, members=3),
    "pictures": lambda: random_policy(replace(STACKED, frame=32 * 32 + 5, image=(32, 32, 1))),
    "recurrent": Summing,
}


@pytest.mark.parametrize("name", POLICIES)
def test_each_row_gets_the_action_that_it_would_get_alone(name):
    policy, random = POLICIES[name](), np.random.default_rng(1)
    together, alone = Agent(policy), [Agent(policy) for _ in range(CARS)]
    expected = np.zeros((CARS, policy.shapes.actions), np.float32)
    for share in (0.5, 1, 0.5, 0, 0.15, 0.5, 1, 0.8, 0.5):
        frames = random.standard_normal((CARS, policy.shapes.frame), np.float32)
        cars = random.random(CARS) < share
        starts, frames[~cars] = cars & (random.random(CARS) < 0.2), np.nan
        for car in np.flatnonzero(cars):
            expected[car] = alone[car].decide(frames[[car]], starts[[car]])[1][0]
        np.testing.assert_array_equal(together.decide(frames, starts, cars)[1], expected)
    assert np.isfinite(expected).all()


def test_a_car_that_gets_no_command_holds_its_action_for_the_rest_of_its_period():
    cockpit, state, both = Cockpit(Interface(), CarSpec(), None, 2), Telemetry.blank(2), np.ones(2, bool)
    state.tick[:] = 0.02
    cockpit.command(np.array([[0.3, 1], [0.4, 1]]))
    assert all(cockpit.advance(both, state).all() for _ in range(4))
    cockpit.command(np.array([[-0.5, 1], [np.nan, 0]]), np.array([True, False]))
    assert cockpit.wished[:, 0].tolist() == [-0.5, 0.4]
    assert cockpit.advance(both, state).tolist() == [True, False]
