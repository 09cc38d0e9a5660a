"""Each formula against values worked out by hand, in closed form, or by autograd."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from pytest import approx

from racer.algorithms import LEARNERS
from racer.algorithms.categorical import project
from racer.algorithms.ppo import advantages
from racer.config.schema import Exploration, Learning, Network, Replaying
from racer.networks.adam import Adam
from racer.networks.inputs import Normaliser
from racer.networks.mlp import Mlp
from racer.policies.noise import Explorer, coloured, remaining_share
from racer.policies.shapes import FrameStack, Shapes, goal_numbers
from racer.replay.hindsight import HindsightAdder
from racer.replay.n_step import NStepAdder
from racer.replay.prioritised import PrioritisedBuffer, SumTree
from racer.replay.transitions import Transitions, joined
from racer.training.loops.cem_rl import cem_update
from racer.training.loops.polish import whitening

BOX, CHOICE = Shapes(1, 1, (-1.0,), (1.0,)), Shapes(1, 2)
T = torch.tensor


def learner_of(shapes=BOX, network=None, seed=0, **settings):
    settings = Learning(**settings)
    return LEARNERS[settings.algorithm](shapes, settings, network or Network((8, 8)), seed)


def constant(network, *outputs):
    """Makes each member give fixed outputs."""
    weight, bias = network.layers[-1]
    weight.zero_()
    bias.copy_(T(outputs).view(bias.shape))


def batch_of(rewards, discounts, actions=1):
    return Transitions(
        torch.zeros(len(rewards), 1),
        torch.eye(actions)[[0] * len(rewards)],
        T(rewards),
        T(discounts),
        torch.ones(len(rewards), 1),
    )


def random_batch(shapes, count=16):
    generator = torch.Generator().manual_seed(1)
    rows = [
        torch.rand(count, width, generator=generator) for width in (shapes.inputs, shapes.actions, 1, 1, shapes.inputs)
    ]
    return Transitions(rows[0], rows[1], rows[2][:, 0], rows[3][:, 0], rows[4])


@pytest.mark.parametrize(("crashed", "discounts"), [(True, [0.125, 0, 0, 0]), (False, [0.125, 0.125, 0.25, 0.5])])
def test_n_step_sums(crashed, discounts):
    adder, action, parts = NStepAdder(BOX, 1, 3, 0.5), np.zeros((1, 1)), []
    for step, reward in enumerate([1.0, 2, 4, 8]):
        action[:] = step  # one array, reused: the stored actions must not follow it
        last = np.array([step == 3])
        parts.append(
            adder.add(np.array([[step]]), action, np.array([reward]), np.array([[step + 1.0]]), last & crashed, last)
        )
    made = joined(parts)
    made = made.rows(made.observation[:, 0].argsort())
    assert made.reward.tolist() == [1 + 1 + 1, 2 + 2 + 2, 4 + 4, 8] and made.discount.tolist() == discounts
    assert made.next_observation[:, 0].tolist() == [3, 4, 4, 4] and made.action[:, 0].tolist() == [0, 1, 2, 3]
    assert adder.add(action, action, np.ones(1), action, ~last, ~last).size == 0  # nothing leaks into the next episode


def test_td3_targets_take_the_lower_target_critic_and_stay_one_dimensional():
    learner = learner_of(reward_scale=0.5)
    constant(learner.targets["critic"], 10.0, 4.0)
    constant(learner.critic, 99.0, 99.0)
    assert learner.target_values(batch_of([2.0, 2, 6], [0.5, 0, 0.25])).tolist() == [1 + 2, 1, 3 + 1]


@pytest.mark.parametrize(("double", "value"), [(False, 7), (True, 3)])
def test_dqn_targets_and_huber_loss(double, value):
    learner = learner_of(CHOICE, algorithm="dqn", double=double)
    constant(learner.targets["actor"], 3.0, 7.0)
    constant(learner.q, 1.5, 0.0)
    batch = batch_of([1.0, 1], [0.5, 0], 2)
    assert learner.target_values(batch)[:, 0].tolist() == [1 + value / 2, 1]
    learner.update(batch)
    assert float(learner.metrics["train/loss"]) == approx((value / 2 - 0.5 - 0.5 + 0.5**2 / 2) / 2)


@pytest.mark.parametrize("algorithm", ["td3", "dqn"])
def test_targets_start_as_copies_and_move_only_by_tau(algorithm):
    shapes = Shapes(16 * 16 + 1, 2, *([(-1.0,) * 2, (1.0,) * 2] if algorithm == "td3" else []), image=(16, 16, 1))
    learner = learner_of(shapes, algorithm=algorithm, tau=0.25, target_every=2)
    encoder = learner.inputs.encoder
    pairs = [(learner.networks[name].flat, target.flat) for name, target in learner.targets.items()] + [
        (encoder.flat, encoder.target)
    ]
    starts = [online.clone() for online, _ in pairs]
    learner.update(random_batch(shapes))
    assert all(torch.equal(target, start) for (_, target), start in zip(pairs, starts, strict=True))
    learner.update(random_batch(shapes))
    for (online, target), start in zip(pairs, starts, strict=True):
        assert not torch.equal(online, start) and torch.allclose(target, 0.75 * start + 0.25 * online, atol=1e-7)


def test_the_actor_is_updated_every_second_step():
    learner, changes = learner_of(), []
    for _ in range(4):
        before = learner.actor.flat.clone()
        learner.update(random_batch(BOX))
        changes.append(not torch.equal(before, learner.actor.flat))
    assert changes == [False, True, False, True]


def test_seed_zero_is_a_seed():
    first, again, other = (learner_of(seed=seed).actor.flat for seed in (0, 0, 1))
    assert torch.equal(first, again) and not torch.equal(first, other)


@pytest.mark.parametrize(("norm", "training"), [("none", True), ("layer", True), ("batch", True), ("batch", False)])
@pytest.mark.parametrize("outputs", [1, 3])
def test_the_written_out_backward_pass_equals_autograd(norm, training, outputs):
    generator = torch.Generator().manual_seed(0)
    network = Mlp(5, outputs, Network((7, 6), norm), generator, members=2)
    network.flat.normal_(generator=generator)
    inputs, slope = torch.randn(9, 5, generator=generator), torch.randn(2, 9, outputs, generator=generator)
    flat, leaf = network.flat.clone().requires_grad_(), inputs.clone().requires_grad_()
    values = leaf.expand(2, -1, -1)
    for index, (weight, bias) in enumerate(network._split(flat)):
        if index and norm == "layer":
            values = torch.nn.functional.layer_norm(values, values.shape[2:])
        if index and norm == "batch":
            running = torch.zeros(values.shape[2]), torch.ones(values.shape[2])
            values = torch.stack(
                [torch.nn.functional.batch_norm(member, *running, training=training) for member in values]
            )
        values = (values.relu() if index else values) @ weight.mT + bias.mT
    (values * slope).sum().backward()
    found, tape = network.forward(inputs, training)
    input_slope = network.backward(tape, slope, inputs=slice(3, None))
    for ours, theirs in ((found, values), (network.gradient, flat.grad), (input_slope, leaf.grad[:, 3:])):
        torch.testing.assert_close(ours, theirs, atol=2e-4, rtol=1e-3)


def test_adam_and_clipping_equal_torchs():
    ours, theirs = torch.ones(3), torch.ones(3, requires_grad=True)
    adam, reference = Adam(ours, torch.zeros(3), 0.1, clip=2), torch.optim.Adam([theirs], 0.1)
    for gradient in T([[1.0, -9, 0.1], [0.2, 0.3, -0.5], [5, 5, 5]]):
        adam.gradient.copy_(gradient)
        theirs.grad = gradient.clone()
        torch.nn.utils.clip_grad_norm_(theirs, 2)
        adam.step(), reference.step()
    torch.testing.assert_close(ours, theirs.detach())


@pytest.mark.parametrize(
    ("scheme", "variance"), [("uniform", 1 / 300), ("he", 2 / 100), ("xavier", 2 / 200), ("orthogonal", 2 / 100)]
)
def test_initialisation(scheme, variance):
    assert float(
        Mlp(100, 1, Network((100,), init=scheme), torch.Generator().manual_seed(0)).layers[0][0].var()
    ) == approx(variance, rel=0.05)


@pytest.mark.parametrize("norm", ["none", "layer", "batch"])
def test_the_numpy_policy_acts_as_the_learner_thinks(norm):
    shapes = Shapes(16 * 16 * 3 + 2, 2, (-1.0, 0.0), (1.0, 5.0), image=(16, 16, 3), stack=2)
    learner, batch = (
        learner_of(shapes, Network((8, 8), norm, input_clip=3), actors=3, actor_rate=0.03, rate=0.03),
        random_batch(shapes),
    )
    learner.inputs.watch(batch.observation)
    for _ in range(6):
        learner.update(batch)
    features = learner.inputs(batch.observation)
    proposals = learner.actor(features).tanh()
    best = torch.stack([learner.critic(torch.cat([features, action], 1)).mean(0)[:, 0] for action in proposals]).argmax(
        0
    )
    np.testing.assert_allclose(
        learner.policy().actions(batch.observation.numpy()), proposals[best, torch.arange(16)], atol=1e-4
    )


def test_bounds_need_not_be_symmetric():
    assert Shapes(1, 2, (-1.0, 2.0), (3.0, 4.0)).to_env(np.array([[-1, 1], [0, 0], [9, -0.5]])).tolist() == [
        [-1, 4],
        [1, 3],
        [3, 2.5],
    ]


def test_gae_stops_at_a_time_limit_but_keeps_its_next_value():
    def column(*values):
        return T(values)[:, None]

    # Errors: 1 + 0.5 * 2 - 1 = 1; 2 + 0.5 * 6 - 2 = 3 (time limit); 3 + 0.5 * 4 - 3 = 2; 8 - 4 = 4 (crash).
    found = advantages(
        column(1.0, 2, 3, 8),
        column(0.5, 0.5, 0.5, 0),
        column(1.0, 2, 3, 4),
        column(2.0, 6, 4, 99),
        column(0.0, 1, 0, 1),
        0.5,
    )
    assert found[:, 0].tolist() == [1 + 0.25 * 3, 3, 2 + 0.25 * 4, 4]


def test_the_c51_projection():
    points, masses = T([[0.25, 1.0, 7.0], [-3.0, 1.5, 2.0]]), T([[0.4, 0.5, 0.1], [0.2, 0.6, 0.2]])
    torch.testing.assert_close(project(points, masses, T([0.0, 1, 2])), T([[0.3, 0.6, 0.1], [0.2, 0.3, 0.5]]))


def test_the_c51_support_holds_every_possible_return():
    learner = learner_of(CHOICE, algorithm="dqn", atoms=11, reward_scale=0.5)
    learner.watch(Transitions(*(column.numpy() for column in batch_of([2.0, -6], [0.99, 0], 2))))
    assert learner.extras["support"][[0, -1]].tolist() == approx([-3, 100], rel=1e-4)


def test_priorities_and_importance_weights():
    buffer = PrioritisedBuffer(BOX, Replaying(capacity=40, priority=0.5, importance=0.5), np.random.default_rng(0))
    buffer.add(Transitions(*(column.numpy() for column in batch_of([0.0, 1, 2], [0.0] * 3))))
    assert buffer.sample(3)[0].reward.tolist() == [0, 1, 2]
    buffer.learned(np.array([1, -4, 25]))
    batch, weights = buffer.sample(800)
    assert np.bincount(batch.reward.astype(int)) == approx([100, 200, 500], abs=1.1)
    assert weights[[0, 150, 799]] == approx([1, 2**-0.5, 5**-0.5], rel=1e-3)
    assert buffer.sample(800, progress=1)[1][799] == approx(1 / 5, rel=1e-3)
    buffer.add(batch.rows(slice(1)))
    assert buffer.tree.leaves[3] == approx(5, rel=1e-3)  # a new transition gets the highest priority


def test_a_deep_sum_tree_agrees_with_a_plain_search():
    random, tree = np.random.default_rng(0), SumTree(5000)
    tree.set(np.arange(4000), values := random.random(4000))
    shares = np.append(random.random(500), 1 - 1e-16)
    assert (tree.find(shares) == np.minimum(np.searchsorted(values.cumsum(), shares * values.sum()), 3999)).all()


@pytest.mark.parametrize("strategy", ["final", "future"])
def test_relabelling(strategy):
    def reached(achieved, desired, info):
        return (achieved == desired).all(-1)

    settings = Replaying(hindsight=strategy, hindsight_goals=30)
    adder = HindsightAdder(
        Shapes(3, 1, goal=1), 1, 0.5, settings, lambda *goals: reached(*goals) - 1.0, reached, np.random.default_rng(0)
    )
    rows = goal_numbers(np.arange(4.0)[:, None], np.full((4, 1), 9.0))
    for step in range(3):
        stored = adder.add(
            rows[[step]], np.zeros((1, 1)), -np.ones(1), rows[[step + 1]], np.zeros(1, bool), np.array([step == 2])
        )
    assert stored.observation[0, :2].tolist() == [2, 9]  # the real step keeps its goal
    found = set(
        zip(
            *stored.observation[1:, :2].T,
            stored.next_observation[1:, 1],
            stored.reward[1:],
            stored.discount[1:],
            strict=True,
        )
    )
    final = {(0, 3, 3, -1, 0.5), (1, 3, 3, -1, 0.5), (2, 3, 3, 0, 0)}
    assert found == (final if strategy == "final" else final | {(0, 1, 1, 0, 0), (0, 2, 2, -1, 0.5), (1, 2, 2, 0, 0)})


def test_the_cem_update():
    mean, variance = cem_update(np.array([1.0]), np.array([[9.0], [2], [-7], [4]]), np.array([0, 5, 1, 3]), 0.5)
    best, second = np.log([3, 1.5]) / np.log(4.5)
    assert (mean[0], variance[0]) == approx((2 * best + 4 * second, 1 * best + 9 * second + 0.5))


def test_the_normaliser_and_the_frame_stack():
    normaliser = Normaliser(2, clip=2)
    normaliser.watch(T([[1.0, 5]]))
    normaliser.watch(T([[3.0, 5]]))
    assert normaliser(T([[3.0, 5], [-9, 6]])).tolist() == [[1, 0], [-2, 2]]
    stack = FrameStack(replace(BOX, stack=3), 2)
    stack.restart(np.ones(2, bool), np.array([[1], [5]]))
    assert stack.push(np.array([[2], [6]])).tolist() == [[1, 1, 2], [5, 5, 6]]
    assert stack.restart(np.array([False, True]), np.array([[2], [8]])).tolist() == [[1, 1, 2], [8, 8, 8]]


def noise(steps=400, cars=200, seconds=0.1, progress=0, **settings):
    explorer = Explorer(Exploration(**{"sigma": (0.1,)} | settings), cars, 2, seconds, np.random.default_rng(0))
    return np.array([explorer.explore(np.zeros((cars, 2)), progress) for _ in range(steps)]), explorer


def autocorrelation(values, lag):
    values = values[50:] - values[50:].mean((0, 1))
    return (values[lag:] * values[:-lag]).mean((0, 1)) / values.var((0, 1))


@pytest.mark.parametrize("seconds", [0.05, 0.2])
def test_ou_has_its_own_mean_spread_and_memory_per_action(seconds):
    values, explorer = noise(seconds=seconds, sigma=(0.05, 0.1), theta=(5, 1), mean=(0, 0.3))
    assert values[50:].mean((0, 1)) == approx([0, 0.3], abs=0.01) and values[50:].std((0, 1)) == approx(
        [0.05, 0.1], rel=0.04
    )
    assert autocorrelation(values, round(0.4 / seconds)) == approx(np.exp([-2, -0.4]), abs=0.03)
    explorer.reset(np.arange(200) < 100)
    assert not explorer.state()["values"][:100].any() and explorer.state()["values"][100:].all()


def test_gaussian_noise_is_white_unless_it_is_held():
    assert autocorrelation(noise(kind="gaussian")[0], 1) == approx([0, 0], abs=0.02)
    assert autocorrelation(noise(kind="gaussian", hold=0.4)[0], 1) == approx([0.75, 0.75], abs=0.02)


@pytest.mark.parametrize(("kind", "exponent"), [("pink", 1), ("red", 2)])
def test_coloured_spectra(kind, exponent):
    values = noise(256, kind=kind)[0]
    power = (np.abs(np.fft.rfft(values, axis=0)) ** 2).mean((1, 2))[1:100]
    assert np.polyfit(np.log(np.arange(1, 100)), np.log(power), 1)[0] == approx(-exponent, abs=0.05)
    assert coloured(np.random.default_rng(0), exponent, (2000,)).std() == approx(1, rel=0.03)


def test_epsilon_spread_and_decay():
    assert (noise(kind="epsilon", epsilon=0.4, final=0.5, progress=1)[0] != 0).mean() == approx(0.2, abs=0.01)
    assert noise(4000, 3, kind="gaussian", spread=0.5, spread_by="car")[0].std((0, 2)) == approx(
        [0.05, 0.1, 0.15], rel=0.04
    )
    linear = Exploration(final=0.04, decay_share=0.5)
    assert [remaining_share(linear, progress) for progress in (0, 0.25, 0.9)] == approx([1, 0.52, 0.04])
    assert remaining_share(replace(linear, decay="exponential"), 0.25) == approx(0.2)


def test_whitened_noise_moves_the_output_equally_through_strong_and_weak_features():
    features = np.array([[4.0, 0], [-4, 0], [0, 1], [0, -1]])
    variances = np.square(features @ whitening(features)).sum(1)  # plain noise would give 16, 16, 1, 1
    np.testing.assert_allclose(variances, 1, atol=0.01)
