"""Soft actor-critic's formulas, against torch's distributions and values worked out by hand."""

import math

import numpy as np
import pytest
import torch
from pytest import approx
from test_losses import ROWS, STEERING, alternating, always, last_steps, learner_of, three_times_the_action
from torch.distributions import Normal, TanhTransform, TransformedDistribution

import racer
from racer.algorithms import make_learner
from racer.algorithms.sac import Sac
from racer.networks.actor_critic import module_of
from racer.policies.shapes import Shapes
from racer.training.layers import build_config

MEAN, SPREAD, TEMPERATURE = 0.5, 0.3, 0.2
TANH = math.tanh(MEAN)
LOG_DENSITY_AT_MEAN = -math.log(SPREAD * math.sqrt(2 * math.pi)) - math.log(1 - TANH**2)


def sac(target_entropy=-1.0):
    learner = learner_of(Sac, initial_temperature=TEMPERATURE, target_entropy_per_action=target_entropy)
    always(learner.net.actor, MEAN, math.log(SPREAD))
    return learner


def drawing_the_mean(learner):
    learner.standard_normal = torch.zeros
    return learner


def test_actions_are_a_squashed_gaussian_in_torch_and_in_numpy():
    learner, observations = sac(), torch.zeros(4000, 1)
    actions, log_probabilities = learner.sample_actions(observations)
    squashed = TransformedDistribution(Normal(MEAN, SPREAD), TanhTransform())
    torch.testing.assert_close(log_probabilities, squashed.log_prob(actions[:, 0]), atol=1e-4, rtol=0)
    policy = learner.policy()
    for drawn in (actions.detach().numpy(), policy.actions(observations.numpy(), np.random.default_rng(0))):
        assert (np.arctanh(drawn).mean(), np.arctanh(drawn).std()) == approx((MEAN, SPREAD), abs=0.02)
    assert policy.actions(observations.numpy()[:1]).item() == approx(TANH)
    assert module_of(policy)(observations[:1]).item() == approx(TANH)


def test_the_target_is_the_lower_critic_plus_the_entropy_bonus():
    learner = drawing_the_mean(sac())
    always(learner.target.critics[0], 10.0)
    always(learner.target.critics[1], 4.0)
    batch = last_steps(torch.ones(ROWS))._replace(discount=alternating(0.5, 0.0))
    expected = [1 + 0.5 * (4 - TEMPERATURE * LOG_DENSITY_AT_MEAN), 1]
    assert learner.target_values(batch)[:2].tolist() == approx(expected, abs=1e-5)


@pytest.mark.parametrize("target_entropy", [-1.0, 1.0])
def test_the_gradients_of_the_three_losses(target_entropy):
    learner = drawing_the_mean(sac(target_entropy))
    always(learner.net.critics[0], 99.0)
    three_times_the_action(learner.net.critics[1])
    learner.update(last_steps(alternating(98.0, 102.0)), alternating(1.0, 0.1))
    assert learner.net.critic.output.bias.grad.item() == approx((2 * 1 - 0.1 * 2 * 3) / 2, abs=1e-4)
    by_mean, by_log_spread = TEMPERATURE * 2 * TANH - 3 * (1 - TANH**2), -TEMPERATURE
    assert learner.net.actor.output.bias.grad.tolist() == approx([by_mean, by_log_spread], abs=1e-5)
    assert learner.log_temperature.grad.item() == approx(-LOG_DENSITY_AT_MEAN - target_entropy, abs=1e-5)


@pytest.mark.parametrize(
    ("shapes", "settings", "message"),
    [
        (Shapes(1, 2), {}, "continuous actions"),
        (STEERING, {"actors": 2}, "learner.actors"),
        (STEERING, {"initial_temperature": 0}, "initial_temperature is 0"),
    ],
)
def test_what_it_cannot_do_is_refused(shapes, settings, message):
    with pytest.raises(racer.RacerError, match=message):
        make_learner(build_config("sac", {"learner": settings}), shapes)
