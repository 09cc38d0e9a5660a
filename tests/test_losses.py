"""The learners' losses, through the gradients that an update leaves, against derivatives worked out by hand."""

import math

import numpy as np
import pytest
import torch
from pytest import approx

from racer.algorithms.dqn import Dqn
from racer.algorithms.fused_td3 import FusedTd3
from racer.algorithms.ppo import Ppo, Samples
from racer.algorithms.td3 import Td3
from racer.config.schema import Learning, Network
from racer.policies.shapes import Shapes
from racer.replay.transitions import Transitions
from racer.training.layers import build_config
from racer.training.loops import make_loop
from racer.training.loops.base import Clock

ROWS = 64  # the smallest batch that the fused update takes
STEERING = Shapes(1, 1, (-1.0,), (1.0,), previous_steering=0)
both_td3s = pytest.mark.parametrize("kind", [Td3, FusedTd3])


def learner_of(kind, shapes=STEERING, **settings):
    """Its steps are too small to matter."""
    settings = Learning(batch_size=ROWS, rate=1e-9, actor_rate=1e-9, actor_every=1, **settings)
    return kind(shapes, settings, Network((2,)), 0)


@torch.no_grad()
def always(mlp, *outputs):
    mlp.output.weight.zero_()
    mlp.output.bias.copy_(torch.tensor(outputs))


@torch.no_grad()
def three_times_the_action(critic):
    hidden, output = critic.linears
    hidden.weight.copy_(torch.tensor([[0.0, 1.0], [0.0, 0.0]]))
    hidden.bias.fill_(2)  # keeps the ReLU open
    output.weight.copy_(torch.tensor([[3.0, 0.0]]))
    output.bias.fill_(-6)


def alternating(first, second):
    return torch.tensor([first, second]).repeat(ROWS // 2)


def last_steps(rewards, observation=0.0, actions=1):
    """Nothing follows them, so their rewards are the targets. They all take the first action."""
    observations = torch.full((ROWS, 1), observation)
    return Transitions(observations, torch.eye(actions)[[0] * ROWS], rewards, torch.zeros(ROWS), observations)


TANH = math.tanh(1.5)
TANH_DERIVATIVE = 1 - TANH**2


@both_td3s
@pytest.mark.parametrize(
    ("settings", "gradient"),
    [
        ({}, -3 * TANH_DERIVATIVE),
        ({"saturation_cost": 0.1}, -3 * TANH_DERIVATIVE + 0.1 * 2 * 1.5),
        ({"smoothness": 0.7}, (-3 + 0.7 * 2 * (TANH - 0.25)) * TANH_DERIVATIVE),
    ],
)
def test_the_td3_actor_climbs_q_through_the_tanh_and_pays_its_costs(kind, settings, gradient):
    learner = learner_of(kind, **settings)
    always(learner.net.actor, 1.5)
    three_times_the_action(learner.net.critic)
    learner.update(last_steps(torch.zeros(ROWS), observation=0.25))
    assert learner.net.actor.output.bias.grad.item() == approx(gradient, abs=1e-5)
    assert float(learner.metrics["train/actor_loss"]) == approx(-3 * TANH, abs=1e-5)


@both_td3s
@pytest.mark.parametrize(
    ("huber_delta", "weights", "gradient", "loss"),
    [
        (0, None, (2 * 1 - 2 * 3) / 2, (1 + 9) / 2),
        (0, (1.0, 0.1), (2 * 1 - 0.1 * 2 * 3) / 2, (1 + 0.1 * 9) / 2),
        (2, (1.0, 0.1), (2 * 1 - 0.1 * 2 * 2) / 2, (1 + 0.1 * 2 * (2 * 3 - 2)) / 2),
    ],
)
def test_each_td3_critic_weighs_its_errors_by_importance(kind, huber_delta, weights, gradient, loss):
    learner = learner_of(kind, huber_delta=huber_delta)
    for critic in learner.net.critics:
        always(critic, 1.0)
    errors = learner.update(last_steps(alternating(0.0, 4.0)), weights and alternating(*weights))
    assert errors.tolist() == alternating(1.0, -3.0).tolist()  # priorities come from the errors without weights
    assert [critic.output.bias.grad.item() for critic in learner.net.critics] == approx([gradient] * 2, abs=1e-5)
    assert float(learner.metrics["train/critic_loss"]) == approx(2 * loss, abs=1e-5)


def test_dqn_weighs_its_errors_by_importance():
    learner = learner_of(Dqn, Shapes(1, 2), algorithm="dqn")
    always(learner.net.actor, 1.0, 7.0)
    learner.update(last_steps(alternating(0.5, 4.0), actions=2), alternating(1.0, 0.1))
    assert learner.net.actor.output.bias.grad.tolist() == approx([(0.5 - 0.1 * 1) / 2, 0])


def test_c51_weighs_its_cross_entropies_by_importance():
    learner = learner_of(Dqn, Shapes(1, 2), algorithm="dqn", atoms=2, support=(0, 1))
    always(learner.net.actor, 0.0, 0.0, 0.0, 0.0)
    learner.update(last_steps(alternating(0.0, 1.0), actions=2), alternating(1.0, 0.1))
    lower = ((0.5 - 1) + 0.1 * 0.5) / 2  # the predicted probability less the target's
    assert learner.net.actor.output.bias.grad.tolist() == approx([lower, -lower, 0, 0])


@both_td3s
def test_the_loop_brings_importance_weights_to_the_loss_and_errors_to_the_priorities(kind):
    values = {"env": "Pendulum-v1", "learner": {"batch_size": ROWS}, "replay": {"priority": 1, "importance": 1}}
    learner = learner_of(kind)
    always(learner.net.critic, 0.0)
    loop = make_loop(build_config("td3", values), learner, Clock(), np.random.default_rng(0))
    two = last_steps(alternating(1.0, 2.0)).rows(slice(2))
    loop.buffer.add(Transitions(*(column.numpy() for column in two)))
    loop.buffer.tree.set(np.arange(2), np.array([3.0, 1.0]))
    loop.update(1)
    # The first is drawn three times as often, and weighs a third.
    assert learner.net.critic.output.bias.grad.item() == approx(-2 * (3 / 4 * 1 / 3 * 1 + 1 / 4 * 2), abs=1e-5)
    assert loop.buffer.tree.leaves[:2] == approx([1, 2], abs=2e-3)


def ppo_gradients(ratios=(1.0, 1.0), **settings):
    """For the mean, the log of the spread, and the value. The policy is N(0.5, 1), and the value 0.
    The action 1.5 was better than expected, and -1.5 worse."""
    learner = learner_of(Ppo, algorithm="ppo", **settings)
    net = learner.net
    always(net.actor, 0.5)
    always(net.critic, 0.0)
    actions = torch.tensor([[1.5, -1.5]])
    log_densities = -((actions - 0.5) ** 2 + math.log(2 * math.pi)) / 2
    everywhere = torch.ones(1, 2, dtype=torch.bool)
    samples = Samples(
        observation=torch.zeros(1, 2, 1),
        action=actions[..., None],
        starts=everywhere,
        usable=everywhere,
        first_state=torch.zeros(1, 2, 0),
        old_log_probability=log_densities - torch.tensor(ratios).log(),
        advantage=torch.tensor([[7.0, 3.0]]),  # normalised to 1 and -1
        value_target=torch.tensor([[1.0, 3.0]]),
    )
    learner.loss(samples).backward()
    return [parameter.grad.item() for parameter in (net.actor.output.bias, net.log_spread, net.critic.output.bias)]


# With d = action - mean, the log density has the derivatives d by the mean, and d² - 1 by the log of the spread.
@pytest.mark.parametrize(
    ("settings", "gradients"),
    [
        ({}, [-(1 + 2) / 2, -(0 - 3) / 2, -2]),
        ({"saturation_cost": 0.1}, [-1.5 + 0.1 * 2 * 0.5, 1.5, -2]),
        ({"entropy_bonus": 0.1}, [-1.5, 1.5 - 0.1, -2]),
        ({"ratios": (1.5, 1.5)}, [-1.5 * 2 / 2, 1.5 * 3 / 2, -2]),  # the good action has gained enough
        ({"ratios": (0.5, 0.5)}, [-0.5 * 1 / 2, 0, -2]),  # the bad one has lost enough
        ({"ratios": (1.5, 1.5), "clip_range": 0}, [1.5 * -1.5, 1.5 * 1.5, -2]),
    ],
)
def test_the_ppo_loss(settings, gradients):
    assert ppo_gradients(**settings) == approx(gradients, abs=1e-5)
