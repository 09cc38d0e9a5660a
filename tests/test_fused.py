"""The fused TD3 update against the plain one."""

import re
import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest
import torch

from racer.algorithms import make_learner
from racer.algorithms.fused_td3 import FusedTd3, can_fuse, load_library
from racer.algorithms.saved_state import optimisers_of, parameters_of
from racer.algorithms.td3 import Td3
from racer.config.schema import Learning, Network
from racer.policies.shapes import Shapes
from racer.replay.transitions import Transitions
from racer.training.layers import build_config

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


def all_numbers(learner):
    """Flat arrays, by network and by kind of optimiser state."""
    parts = defaultdict(list)
    for name, tensor in learner.state_dict().items():
        parts[re.split(r"\.\d", name)[0]].append(tensor.flatten())
    for owner, optimiser in optimisers_of(learner).items():
        for parameter in parameters_of(optimiser):
            state = optimiser.state.get(parameter) or {"step": torch.zeros(())}
            parts[f"{owner}.step"].append(state["step"].flatten())
            for name in ("exp_avg", "exp_avg_sq"):
                parts[f"{owner}.{name}"].append(state.get(name, 0 * parameter.detach()).flatten())
    return {name: torch.cat(tensors).numpy() for name, tensors in parts.items()}


@pytest.mark.parametrize(
    ("shapes", "settings", "network", "prioritised"),
    [
        (Shapes(50, 2, previous_steering=11), EVERYTHING, Network(norm="layer"), False),
        (Shapes(3, 1), DDPG | {"batch_size": 64}, Network(), False),
        (Shapes(17, 7, previous_steering=0), EVERYTHING | {"critics": 3}, Network((33, 9, 70), "layer"), True),
        (Shapes(8, 3), {"reward_scale": 0.3, "batch_size": 128}, Network((21,)), True),
        (Shapes(9, 2), EVERYTHING | {"quantiles": 7}, Network((12,), "layer", critic_hidden=(20, 9)), True),
        (Shapes(13, 2, previous_steering=1, solo_frame=6), EVERYTHING | {"quantiles": 16}, Network((16, 16)), False),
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
    for solo in (*(plain.net.inputs.solo or ()), *(plain.target.inputs.solo or ())):
        solo.output.weight.data *= 300  # so that it matters
    plain.rate_share = fused.rate_share = 0.7
    for _ in range(12):
        fused.restore(plain.state())  # Adam would blow the last step's rounding up
        plain.zero_grad()
        batch = random_batch(settings.batch_size, shapes, generator)
        weights = torch.rand(batch.size, generator=generator) if prioritised else None
        torch.testing.assert_close(fused.update(batch, weights), plain.update(batch, weights), atol=1e-5, rtol=1e-4)
        assert fused.metrics == pytest.approx({name: float(loss) for name, loss in plain.metrics.items()}, abs=1e-4)
        for name, expected in plain.named_parameters():
            if expected.grad is not None:
                torch.testing.assert_close(fused.get_parameter(name).grad, expected.grad, atol=1e-5, rtol=1e-3)
        found, expected = all_numbers(fused), all_numbers(plain)
        for part in expected:
            differences = abs(found[part] - expected[part])
            assert (differences > 2e-5).mean() < 1e-3, part  # Adam magnifies the few gradients that are nearly 0


def test_many_updates_on_stored_rows_are_the_plain_learners_too():
    shapes, settings = Shapes(21, 3, previous_steering=2), Learning(batch_size=128, **EVERYTHING)
    stored = Transitions(*(column.numpy() for column in random_batch(999, shapes, torch.Generator().manual_seed(1))))
    places = np.random.default_rng(0).integers(999, size=(5, 128))
    plain, fused = (kind(shapes, settings, Network((8,), "layer"), 0) for kind in (Td3, FusedTd3))
    for learner in (plain, fused):
        for critic in (*learner.net.critics, *learner.target.critics):
            critic.output.weight.data *= 300  # so that the noise on the target actions matters
        learner.update_many(stored, places)
    assert fused.updates == plain.updates == 5
    for part, expected in all_numbers(plain).items():
        np.testing.assert_allclose(all_numbers(fused)[part], expected, atol=1e-5, err_msg=part)


def test_it_is_chosen_for_the_default_recipe_but_not_for_a_subclass():
    class Mine(Td3):
        pass

    assert type(make_learner(build_config(), Shapes(4, 2))) is FusedTd3
    assert type(make_learner(build_config("fast", {"learner": {"algorithm": Mine}}), Shapes(4, 2))) is Mine


def test_c_and_torch_take_turns_on_the_same_weights_and_moments():
    shapes, settings, generator = Shapes(5, 2), Learning(batch_size=64, **DDPG), torch.Generator().manual_seed(1)
    plain, fused = (kind(shapes, settings, Network((8,)), 0) for kind in (Td3, FusedTd3))
    for size in (64, 10, 64, 10, 64):  # C takes only batches of batch_size
        batch = random_batch(size, shapes, generator)
        plain.update(batch), fused.update(batch)
    for part, expected in all_numbers(plain).items():
        np.testing.assert_allclose(all_numbers(fused)[part], expected, atol=1e-5, err_msg=part)


@pytest.mark.parametrize("name", ["exp_avg", "exp_avg_sq", "step"])
def test_a_checkpoint_with_too_short_an_array_never_reaches_c(name):
    learner = FusedTd3(Shapes(4, 2), Learning(), Network((8,)), 0)
    state = learner.state()
    state["optimisers"]["critic_optimiser"][0][name] = np.zeros(0, np.float32)
    with pytest.raises(ValueError, match="optimiser's"):
        learner.restore(state)


@pytest.mark.parametrize(
    ("settings", "network"),
    [
        ({"actors": 2}, {}),
        ({"gradient_clip": 1}, {}),
        ({"batch_size": 100}, {}),
        ({}, {"norm": "batch"}),
        ({}, {"critic": "mine:Critic"}),
        ({}, {"input_clip": 5}),
    ],
)
def test_what_it_does_not_cover_goes_to_the_plain_learner(settings, network):
    assert not can_fuse(Shapes(4, 2), Learning(**settings), Network(**network), "cpu")


def test_the_default_learner_starts_without_torchs_compiler():
    program = (
        "import sys; from racer.algorithms import make_learner; from racer.training.layers import build_config; "
        "import racer; make_learner(build_config(), racer.load('g-track-1').policy.shapes, 'cpu'); "
        "print('torch._dynamo' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"
