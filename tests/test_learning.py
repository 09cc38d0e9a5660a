"""Probe environments with known answers, through the whole training loop."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from helpers import slow

import benchmarks.bit_flipping  # noqa: F401
import racer
from racer.training.run_folder import RunFolder
from sim_bridge.settings import merged

QUICK = {
    "net": {"hidden": [32, 32]},
    "learner": {"batch_size": 64, "rate": 3e-3},
    "noise": {"warm_up": 200},
    "loop": {"cars": 8, "round_steps": 4, "learning_starts": 200},
}


class Probe(gymnasium.Env):
    """Shows a sign, and pays 1 for the matching action. With `ending`, pays `reward` for anything."""

    def __init__(self, discrete=False, picture=False, ending=None, reward=1.0):
        self.action_space = spaces.Discrete(2, start=3) if discrete else spaces.Box(2, 6, (1,))
        self.observation_space = spaces.Box(0, 255, (12, 12, 1), np.uint8) if picture else spaces.Box(-1, 1, (1,))
        self.discrete, self.picture, self.ending, self.reward = discrete, picture, ending, reward

    def observe(self):
        self.sign = 0 if self.ending else self.np_random.integers(2)
        if self.picture:
            return np.roll(np.tile(np.repeat(np.uint8([255, 0]), 6), (12, 1)), 6 * self.sign, 1)[..., None]
        return np.float32([2 * self.sign - 1])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        if self.ending:
            return self.observe(), self.reward, self.ending == "crash", self.ending == "limit", {}
        reward = float(action == 3 + self.sign) if self.discrete else 1 - abs(float(action[0]) - (3, 5.5)[self.sign])
        return self.observe(), reward, True, False, {}


class Counter(gymnasium.Env):
    """Counts up by 1 a step, and ends at 5."""

    action_space, observation_space = spaces.Box(-1, 1, (1,)), spaces.Box(0, 9, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return np.float32([0]), {}

    def step(self, action):
        self.count += 1
        return np.float32([self.count]), float(self.count), self.count == 5, False, {}


gymnasium.register("Counter-v0", Counter)


def train(tmp_path, preset, probe, steps, **settings):
    name = (
        "Probe_" + "_".join(f"{key}_{value}" for key, value in probe.items()) + "-v0"
        if isinstance(probe, dict)
        else probe
    )
    if name not in gymnasium.registry:
        gymnasium.register(name, Probe, kwargs=probe)
    return racer.train(
        preset, env=name, steps=steps, out=tmp_path / f"run{len(list(tmp_path.iterdir()))}", **merged(QUICK, settings)
    ).folder


def score(folder, figure="mean_return"):
    return racer.evaluate(folder, episodes=60)[0][figure]


@pytest.mark.parametrize("preset", ["ddpg", "td3", "dqn", "c51", "ppo"])
@pytest.mark.parametrize(("ending", "value"), [("crash", 1), ("limit", 2)])
def test_a_crash_ends_the_return_and_a_time_limit_does_not(tmp_path, preset, ending, value):
    learner = {"gamma": 0.5, "reward_scale": 1} | ({"epochs": 4} if preset == "ppo" else {"tau": 0.2})
    folder = train(
        tmp_path,
        preset,
        {"ending": ending, "discrete": preset in ("dqn", "c51")},
        1600,
        learner=learner,
        net={"input_clip": 0},
        loop={"updates_per_step": 0.25},
    )
    assert RunFolder(folder).history()[-1]["q/online_start"] == pytest.approx(value, abs=0.15)


@pytest.mark.parametrize(
    ("preset", "probe", "settings"),
    [
        ("td3", {}, {}),
        slow(
            "ddpg",
            {},
            {
                "net": {"norm": "layer", "init": "orthogonal", "frame_stack": 2, "input_clip": 5},
                "noise": {"kind": "pink"},
            },
        ),
        slow(
            "td3",
            {},
            {
                "net": {"norm": "batch"},
                "replay": {"priority": 0.6},
                "learner": {"tau": 1, "target_every": 20, "gradient_clip": 1},
                "loop": {"updates_per_step": 0.5},
            },
        ),
        slow("td3", {"discrete": True}, {}),
        slow("td3", {"picture": True}, {}),
        ("sac", {}, {}),
        slow("ensemble", {}, {}),
        slow("cem-rl", {}, {"loop": {"round_steps": 16}}),
        slow("dyna", {}, {}),
        ("dqn", {"discrete": True}, {"replay": {"priority": 0.6}}),
        slow("double-dqn", {"discrete": True, "picture": True}, {}),
        ("c51", {"discrete": True}, {}),
        ("ppo", {}, {"loop": {"round_steps": 16}}),
        slow("ppo", {"discrete": True, "picture": True}, {"loop": {"round_steps": 16}}),
        ("a2c", {"discrete": True}, {"learner": {"atoms": 11, "actor_rate": 0.01}}),
    ],
)
def test_each_learner_solves_what_an_untrained_policy_fails(tmp_path, preset, probe, settings):
    actor = {} if preset in ("dqn", "double-dqn", "c51") else {"actor_rate": 2e-3}
    settings = merged({"learner": actor, "loop": {"updates_per_step": 0.25}}, settings)
    untrained = merged(settings, {"learner": dict.fromkeys(["rate", "encoder_rate", *actor], 1e-9)})
    # With two choices a network may be right by luck, but not from every seed.
    assert any(score(train(tmp_path, preset, probe, 8, seed=seed, **untrained)) < 0.7 for seed in range(3))
    assert score(train(tmp_path, preset, probe, 3200, **settings)) > 0.8


@pytest.mark.slow
def test_hindsight_solves_bit_flipping_where_the_same_learner_fails(tmp_path):
    settings = {"net": {"hidden": [128]}, "learner": {"n_step": 1, "gamma": 0.9}, "loop": {"updates_per_step": 0.5}}
    with_it, without = (
        train(tmp_path, "dqn", "BitFlipping-v0", 5000, replay={"hindsight": kind}, **settings)
        for kind in ("future", "none")
    )
    assert score(with_it, "success_rate") > 0.9 and score(without, "success_rate") < 0.3


def test_the_learned_model_is_an_environment_whose_state_advances(tmp_path):
    folder = train(tmp_path, "dyna", "Counter-v0", 2000)
    env = racer.ModelEnv(folder)
    check_env(env, skip_render_check=True)
    assert env.reset(seed=0)[0] == 0
    states, rewards, endings, *_ = zip(*(env.step(np.zeros(1)) for _ in range(5)), strict=True)
    assert np.ravel(states) == pytest.approx([1, 2, 3, 4, 5], abs=0.1) and rewards == pytest.approx(
        [1, 2, 3, 4, 5], abs=0.2
    )
    assert endings == (False, False, False, False, True)
    assert RunFolder(folder).history()[-1]["model/hold_out_error"] < 0.01


def test_frame_skip_repeats_actions_and_sums_rewards(tmp_path):
    history = RunFolder(train(tmp_path, "td3", "Counter-v0", 64, net={"frame_skip": 2})).history()
    episode = next(episode for record in history for episode in record.get("episodes", ()))
    assert (episode["length"], episode["return"]) == (3, 15)


def test_a_nan_loss_stops_with_a_clear_message(tmp_path):
    with pytest.raises(racer.RacerError, match="NaN or infinite"):
        train(tmp_path, "td3", {"ending": "crash", "reward": float("nan")}, 1000)
