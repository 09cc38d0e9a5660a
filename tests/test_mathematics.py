"""Each formula against values worked out by hand or in closed form. test_losses.py has the learners' losses."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from pytest import approx
from torch.nn.utils import parameters_to_vector

from racer.algorithms import LEARNERS
from racer.algorithms.ppo import advantages
from racer.config.schema import Exploration, Learning, Network, Replaying
from racer.networks.actor_critic import module_of
from racer.networks.categorical import Support
from racer.networks.inputs import Normaliser
from racer.networks.mlp import Mlp
from racer.networks.steps import gradient_step
from racer.policies.noise import Explorer, coloured, remaining_share
from racer.policies.shapes import FrameStack, Shapes, goal_numbers
from racer.replay.buffer import ReplayBuffer
from racer.replay.hindsight import HindsightAdder
from racer.replay.n_step import NStepAdder
from racer.replay.prioritised import PrioritisedBuffer, SumTree
from racer.replay.transitions import Transitions, joined
from racer.training.layers import build_config
from racer.training.loops.base import Clock
from racer.training.loops.cem_rl import cem_update
from racer.training.loops.off_policy import OffPolicy
from racer.training.loops.polish import whitening

BOX, CHOICE = Shapes(1, 1, (-1.0,), (1.0,)), Shapes(1, 2)
T = torch.tensor


def learner_of(shapes=BOX, network=None, seed=0, **settings):
    settings = Learning(**settings)
    return LEARNERS[settings.algorithm](shapes, settings, network or Network((8, 8)), seed)


def flat(module):
    return parameters_to_vector(module.parameters()).detach()


@torch.no_grad()
def constant(members, *outputs):
    """Makes each member give fixed outputs."""
    for member, own in zip(members, T(outputs).view(len(members), -1), strict=True):
        member.output.weight.zero_()
        member.output.bias.copy_(own)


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


def test_td3_targets_take_the_lower_target_critic_and_have_one_row_per_transition():
    learner = learner_of(reward_scale=0.5)
    constant(learner.target.critics, 10.0, 4.0)
    constant(learner.net.critics, 99.0, 99.0)
    assert learner.target_values(batch_of([2.0, 2, 6], [0.5, 0, 0.25])).tolist() == [[1 + 2], [1], [3 + 1]]


@pytest.mark.parametrize(("double", "value"), [(False, 7), (True, 3)])
def test_dqn_targets_and_huber_loss(double, value):
    learner = learner_of(CHOICE, algorithm="dqn", double=double)
    constant(learner.target.actors, 3.0, 7.0)
    constant(learner.net.actors, 1.5, 0.0)
    batch = batch_of([1.0, 1], [0.5, 0], 2)
    assert learner.target_values(batch)[:, 0].tolist() == [1 + value / 2, 1]
    learner.update(batch)
    assert float(learner.metrics["train/loss"]) == approx((value / 2 - 0.5 - 0.5 + 0.5**2 / 2) / 2)


@pytest.mark.parametrize("algorithm", ["td3", "dqn"])
def test_targets_start_as_copies_and_move_only_by_tau(algorithm):
    shapes = Shapes(16 * 16 + 1, 2, *([(-1.0,) * 2, (1.0,) * 2] if algorithm == "td3" else []), image=(16, 16, 1))
    learner = learner_of(shapes, algorithm=algorithm, tau=0.25, target_every=2)
    parts = ["actors", "inputs"] + ["critics"] * (algorithm == "td3")
    starts = [flat(learner.net.get_submodule(part)) for part in parts]
    learner.update(random_batch(shapes))
    assert all(map(torch.equal, starts, [flat(learner.target.get_submodule(part)) for part in parts]))
    learner.update(random_batch(shapes))
    for part, start in zip(parts, starts, strict=True):
        online, target = flat(learner.net.get_submodule(part)), flat(learner.target.get_submodule(part))
        assert not torch.equal(online, start) and torch.allclose(target, 0.75 * start + 0.25 * online, atol=1e-7)


def test_trials_take_the_averaged_actor_and_it_survives_a_checkpoint():
    learner, resumed = (learner_of(seed=seed, averaging=1, target_every=1) for seed in (0, 1))
    for value in (3.0, 6.0, 15.0):  # with the whole run as its memory, this is the plain mean of these and the first 0
        constant(learner.net.actors, value)
        learner.finish_update()
    resumed.restore(learner.state())
    assert resumed.candidate(resumed.policy()).weights["actor.2.bias"].item() == approx(6, abs=1e-3)
    assert resumed.policy().weights["actor.2.bias"].item() == 15


def test_the_step_sizes_follow_the_rate_share():
    learner = learner_of(rate=0.1, actor_rate=0.01, actor_every=1)
    learner.rate_share = 0.9
    learner.rate_share = 0.5
    critics, actors = flat(learner.net.critics), flat(learner.net.actors)
    learner.update(random_batch(BOX))  # Adam's first step is as long as its step size
    assert float((flat(learner.net.critics) - critics).abs().max()) == approx(0.05, rel=1e-3)
    assert float((flat(learner.net.actors) - actors).abs().max()) == approx(0.005, rel=1e-2)


def test_the_actor_is_updated_every_second_step():
    learner, changes = learner_of(), []
    for _ in range(4):
        before = flat(learner.net.actor)
        learner.update(random_batch(BOX))
        changes.append(not torch.equal(before, flat(learner.net.actor)))
    assert changes == [False, True, False, True]


def test_seed_zero_is_a_seed():
    first, again, other = (flat(learner_of(seed=seed)) for seed in (0, 0, 1))
    assert torch.equal(first, again) and not torch.equal(first, other)


def test_gradients_are_clipped_by_group_and_reach_no_other_parameter():
    steep, gentle, other = (torch.nn.Parameter(torch.zeros(2)) for _ in range(3))
    optimiser = torch.optim.SGD([{"params": [steep]}, {"params": [gentle]}], lr=1)
    gradient_step(steep @ T([30.0, 40]) + gentle @ T([0.3, 0.4]) + other.sum(), optimiser, clip=2)
    assert steep.tolist() == approx([-1.2, -1.6]) and gentle.tolist() == approx([-0.3, -0.4]) and other.grad is None


@pytest.mark.parametrize(
    ("scheme", "variance"), [("uniform", 1 / 300), ("he", 2 / 100), ("xavier", 2 / 200), ("orthogonal", 2 / 100)]
)
def test_initialisation(scheme, variance):
    torch.manual_seed(0)
    weight = Mlp(100, 1, Network((100,), init=scheme)).linears[0].weight
    assert weight.var().item() == approx(variance, rel=0.05)


@pytest.mark.parametrize(
    ("norm", "discrete", "settings"),
    [
        ("none", False, {"actors": 3}),
        ("layer", False, {"actors": 3}),
        ("batch", False, {"actors": 3}),
        ("batch", True, {"algorithm": "dqn", "atoms": 5, "support": (0, 9)}),
        ("layer", False, {"algorithm": "ppo", "atoms": 5, "support": (0, 9)}),
    ],
)
def test_the_numpy_policy_is_the_twin_of_the_torch_module(norm, discrete, settings):
    bounds = [] if discrete else [(-1.0, 0.0), (1.0, 5.0)]
    shapes = Shapes(16 * 16 * 3 + 2, 2, *bounds, image=(16, 16, 3), stack=2)
    net, batch = learner_of(shapes, Network((8, 8), norm, input_clip=1), **settings).net, random_batch(shapes)
    net.inputs.watch(batch.observation)
    with torch.no_grad():
        for member in (*net.actors, *net.critics):
            for linear in member.linears:
                linear.bias.normal_(std=0.1)
            member.output.weight.normal_()
            member(3 * torch.randn(9, member.linears[0].in_features) + 1)  # moves batch norm's statistics
        policy, observations = net.policy(), batch.observation.numpy()
        for module in (net.eval(), module_of(policy)):
            expected = shapes.to_env(module(batch.observation).numpy())
            np.testing.assert_allclose(shapes.to_env(policy.actions(observations)), expected, atol=1e-4)
            expected = module.value(batch.observation, batch.action)
            np.testing.assert_allclose(policy.value(observations, batch.action.numpy()), expected, atol=1e-4)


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
        column(False, True, False, True),
        0.5,
    )
    assert found[:, 0].tolist() == [1 + 0.25 * 3, 3, 2 + 0.25 * 4, 4]


def test_the_c51_projection():
    points, masses = T([[0.25, 1.0, 7.0], [-3.0, 1.5, 2.0]]), T([[0.4, 0.5, 0.1], [0.2, 0.6, 0.2]])
    torch.testing.assert_close(Support(3, (0, 2)).project(points, masses), T([[0.3, 0.6, 0.1], [0.2, 0.3, 0.5]]))


def test_the_c51_support_holds_every_possible_return():
    learner = learner_of(CHOICE, algorithm="dqn", atoms=11, reward_scale=0.5)
    learner.watch(Transitions(*(column.numpy() for column in batch_of([2.0, -6], [0.99, 0], 2))))
    assert learner.net.support.atoms[[0, -1]].tolist() == approx([-3, 100], rel=1e-4)


@pytest.mark.parametrize(
    ("recent", "added", "oldest"),
    [(0.5, 3000, 0), (0.5, 6000, 2000), (0.5, 9000, 4500), (0.5, 14_000, 7000), (0.5, 30_000, 20_000), (1, 9000, 0)],
    ids=["few", "the least", "half", "round the ring's end", "the capacity", "all"],
)
def test_only_recent_transitions_are_sampled(recent, added, oldest):
    buffer = ReplayBuffer(BOX, 10_000, np.random.default_rng(0), recent)
    for first in range(0, added, 1000):
        numbered = batch_of([float(number) for number in range(first, first + 1000)], [0.0] * 1000)
        buffer.add(Transitions(*(column.numpy() for column in numbered)))
    assert set(buffer.sample(200_000)[0].reward.tolist()) == set(range(oldest, added))


def test_a_run_samples_as_its_settings_say():
    config = build_config(values={"replay": {"recent": 0.25}})
    loop = OffPolicy(config, learner_of(BOX), Clock(), np.random.default_rng(0))
    loop.buffer.added = 40_000
    assert loop.buffer.random_places(200_000).min() == 30_000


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


@pytest.mark.parametrize(("preset", "averaging"), [("fast", 0.02), ("polish", 0), ("cem-rl", 0)])
def test_a_specialist_is_averaged_only_where_gradients_alone_move_it(preset, averaging):
    config = build_config(preset, {"start_from": "champion", "sim": {"track": ["g-track-1"]}})
    assert config.learner.averaging == averaging
