"""The fused TD3 update against the plain one."""

import pytest
import torch

from racer.algorithms.fused_td3 import FusedTd3, can_fuse, load_library
from racer.algorithms.td3 import Td3
from racer.config.schema import Learning, Network
from racer.policies.shapes import Shapes
from racer.replay.transitions import Transitions

EVERYTHING = {"huber_delta": 0.5, "smoothness": 0.3, "saturation_cost": 0.05, "weight_decay": 0.1, "averaging": 0.5}
DDPG = {"critics": 1, "actor_every": 1, "target_every": 1, "target_noise": 0}


@pytest.fixture(autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def random_batch(size, shapes, generator):
    def draw(*shape):
        return torch.rand(size, *shape, generator=generator)

    observations = 4 * draw(2, shapes.inputs) - 2
    return Transitions(observations[:, 0], 2 * draw(shapes.actions) - 1, 3 * draw() - 1, draw(), observations[:, 1])


@pytest.mark.parametrize(
    ("shapes", "settings", "network", "prioritised"),
    [
        (Shapes(50, 2, previous_steering=11), EVERYTHING, Network(norm="layer"), False),
        (Shapes(3, 1), DDPG | {"batch_size": 64}, Network(), False),
        (Shapes(17, 7, previous_steering=0), EVERYTHING | {"critics": 3}, Network((33, 9, 70), "layer"), True),
        (Shapes(8, 3), {"reward_scale": 0.3, "batch_size": 128}, Network((21,)), True),
    ],
)
@pytest.mark.parametrize("instructions", ["avx2", "avx512"])
def test_it_agrees_with_the_plain_learner_step_for_step(
    shapes, settings, network, prioritised, instructions, monkeypatch
):
    monkeypatch.setattr(
        "racer.algorithms.fused_td3._library", lambda: load_library(instructions) or load_library("avx2")
    )
    settings, generator = Learning(**settings, rate=1e-2, actor_rate=2e-2), torch.Generator().manual_seed(1)
    assert can_fuse(shapes, settings, network, "cpu")
    plain, fused = Td3(shapes, settings, network, 0), FusedTd3(shapes, settings, network, 0)
    plain.rate_share = fused.rate_share = 0.7
    for _ in range(12):
        fused.restore(plain.state())  # Adam would blow the last step's rounding up
        batch = random_batch(settings.batch_size, shapes, generator)
        weights = torch.rand(batch.size, generator=generator) if prioritised else None
        torch.testing.assert_close(fused.update(batch, weights), plain.update(batch, weights), atol=1e-5, rtol=1e-4)
        assert fused.metrics == pytest.approx({name: float(loss) for name, loss in plain.metrics.items()}, abs=1e-4)
        for name in plain.networks:
            expected = plain.networks[name].gradient
            torch.testing.assert_close(fused.networks[name].gradient, expected, atol=1e-5, rtol=1e-3)
        for name, expected in plain.state()["tensors"].items():
            differences = abs(fused.state()["tensors"][name] - expected)
            assert (differences > 2e-5).mean() < 1e-3, name  # Adam magnifies the few gradients that are nearly 0


@pytest.mark.parametrize(
    ("settings", "network"),
    [({"actors": 2}, {}), ({"gradient_clip": 1}, {}), ({"batch_size": 100}, {}), ({}, {"norm": "batch"})],
)
def test_what_it_does_not_cover_goes_to_the_plain_learner(settings, network):
    assert not can_fuse(Shapes(4, 2), Learning(**settings), Network(**network), "cpu")
