"""A user's own networks and learners: through the API, from a config in the current folder, and in the examples."""

import json
import re
import runpy
import sys
from typing import ClassVar

import gymnasium
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from helpers import ROOT, run_racer
from racing_helpers import assert_races_as_it_acts
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

import racer
from racer.algorithms import Learner, make_learner
from racer.algorithms.td3 import Td3
from racer.networks import StochasticActorCritic
from racer.outputs.export.onnx_model import write_onnx
from racer.policies.shapes import Shapes
from racer.storage import load_tree
from racer.training.layers import build_config
from racer.training.run_folder import RunFolder

BOX = Shapes(3, 1, (-1.0,), (1.0,))
MINE = """
from pathlib import Path
from torch import nn
from racer.algorithms.td3 import Td3

Path("imported").touch()

class Wide(nn.Sequential):
    def __init__(self, inputs, outputs):
        super().__init__(nn.Linear(inputs, 24), nn.Tanh(), nn.Linear(24, outputs))

class Boasting(Td3):
    default_options = {"boast": 1.0}

    def update(self, batch, weights=None):
        self.metrics["train/boast"] = self.options["boast"]
        return super().update(batch, weights)
"""
CONFIG = """
steps = 400
sim = { track = "dirt-5" }
net = { actor = "mine:Wide", hidden = [8] }
learner = { algorithm = "mine:Boasting", batch_size = 32, options = { boast = 7 } }
loop = { cars = 8, learning_starts = 100, trial_laps = 1, trial_variants = 0 }
"""


class Recall(gymnasium.Env):
    """Shows a sign, then nothing for two steps, and pays 1 if the last action repeats the sign."""

    action_space, observation_space = spaces.Discrete(2), spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign, self.steps = self.np_random.integers(2), 0
        return np.float32([2 * self.sign - 1]), {}

    def step(self, action):
        self.steps += 1
        over = self.steps == 3
        return np.float32([0]), float(over and action == self.sign), over, False, {}


gymnasium.register("Recall-v0", Recall)


class Gru(nn.Module):
    state_size = 8

    def __init__(self, inputs, outputs):
        super().__init__()
        self.cell, self.head = nn.GRUCell(inputs, self.state_size), nn.Linear(self.state_size, outputs)

    def forward(self, rows, state):
        state = self.cell(rows, state)
        return self.head(state), state


class Reinforce(Learner):
    on_policy = True
    default_options: ClassVar = {"baseline": 0.0}

    def build(self):
        self.net = StochasticActorCritic(self.shapes, self.network)
        self.optimiser = torch.optim.RMSprop(self.net.actor.parameters(), self.settings.actor_rate)

    def learn(self, rollout):
        outputs, *_ = self.net.unroll(rollout.observation, rollout.first_state, rollout.starts)
        log_probabilities = self.net.log_probability(self.net.distribution(outputs), rollout.action)
        advantages = (rollout.reward - self.options["baseline"]) * rollout.ended
        self.minimise(-(log_probabilities * advantages).mean(), self.optimiser)
        self.finish_update()


def recall(folder, net, **learner):
    """Roll-outs of 8 steps cut episodes of 3, so the memory must cross from one into the next."""
    learner = {"epochs": 4, "actor_rate": 0.01} | learner
    run = racer.train("ppo", env="Recall-v0", steps=4096, out=folder, net=net, learner=learner, loop={"round_steps": 8})
    return racer.evaluate(run.folder, episodes=100)[0]["mean_return"]


def graph_of(folder):
    return " ".join(node.name for node in EventAccumulator(str(RunFolder(folder).tensorboard)).Reload().Graph().node)


def test_a_recurrent_ppo_remembers_what_a_plain_one_cannot_and_exports_its_memory(tmp_path):
    assert recall(tmp_path / "plain", {"hidden": [8]}) < 0.7
    assert recall(tmp_path / "run", {"actor": Gru, "critic": Gru}) == 1
    assert "GRUCell[cell]" in graph_of(tmp_path / "run")
    assert len(set(re.findall(r"Linear\[\w+\]", graph_of(tmp_path / "plain")))) == 2

    write_onnx(racer.load(tmp_path / "run").policy, tmp_path / "a.onnx")
    session, state = onnxruntime.InferenceSession(tmp_path / "a.onnx"), np.zeros((2, 16), np.float32)
    for shown in ([[-1], [1]], [[0], [0]], [[0], [0]]):
        actions, state = session.run(None, {"observation": np.float32(shown), "state": state})
    assert actions.tolist() == [0, 1]


def test_ppo_replays_the_very_memory_that_drove(tmp_path):
    gaps = []

    class Checking(Reinforce):
        following_state = None

        def learn(self, rollout):  # and learns nothing
            if self.following_state is not None:
                gaps.append((rollout.first_state - self.following_state).abs().max().item())
            self.following_state = self.net.unroll(rollout.observation, rollout.first_state, rollout.starts)[2][-1]

    settings = {"net": {"actor": Gru, "critic": Gru, "input_clip": 0}, "loop": {"round_steps": 8}}
    racer.train("ppo", env="Recall-v0", steps=512, out=tmp_path, learner={"algorithm": Checking}, **settings)
    assert len(gaps) == 3 and max(gaps) < 1e-6


def test_an_own_on_policy_learner_learns_and_its_optimiser_survives_a_checkpoint(tmp_path):
    assert recall(tmp_path, {"actor": Gru}, algorithm=Reinforce, options={"baseline": 0.5}) == 1
    before = load_tree(RunFolder(tmp_path).checkpoint, "checkpoint")["learner"]
    assert before["optimisers"]["optimiser"][0]["square_avg"].any()
    racer.resume(tmp_path)
    np.testing.assert_equal(load_tree(RunFolder(tmp_path).checkpoint, "checkpoint")["learner"], before)


def test_own_parts_in_the_current_folder_train_race_and_export_with_consent(tmp_path, monkeypatch, refused):
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "mine.toml").write_text(CONFIG)
    run_racer("train", "--config", "mine.toml", "--out", "run", "--trust")
    assert RunFolder(tmp_path / "run").history()[-1]["train/boast"] == 7

    (tmp_path / "imported").unlink()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "a stranger's"))
    with pytest.raises(racer.RacerError, match=r"(?s)mine:Wide.*--trust"):
        racer.load("run")
    assert not (tmp_path / "imported").exists()
    driver = racer.load("run", trust=True)
    own = {name.removeprefix("own.actor."): array[0] for name, array in driver.policy.weights.items()}
    by_hand = np.tanh(own["2.weight"] @ np.tanh(own["0.bias"]) + own["2.bias"])
    np.testing.assert_allclose(driver.policy.actions(np.zeros((1, driver.policy.shapes.inputs)))[0], by_hand, atol=1e-6)
    assert_races_as_it_acts(driver)
    assert write_onnx(driver.policy, tmp_path / "a.onnx") < 1e-5
    assert "Export it as FILE.onnx" in refused("export", "run", "--trust")


def test_a_run_starts_from_a_driver_with_own_networks(tmp_path):
    settings = {"env": "Pendulum-v1", "steps": 16, "net": {"actor": nn.Linear, "critic": nn.Linear}}
    first = racer.train(out=tmp_path / "first", **settings)
    second = racer.train(out=tmp_path / "second", seed=1, start_from=first.folder, **settings)
    np.testing.assert_equal(*(racer.load(run.folder).policy.weights for run in (first, second)))


class Branching(nn.Linear):
    """Its path depends on the numbers, which a trace cannot follow."""

    def forward(self, rows):
        return super().forward(rows) + (1 if rows.abs().sum() > 0 else 0)


def test_an_export_that_would_drive_differently_is_refused(tmp_path):
    learner = make_learner(build_config("td3", {"env": "Pendulum-v1", "net": {"actor": Branching}}), BOX)
    with pytest.raises(racer.RacerError, match="differs from the driver"):
        write_onnx(learner.policy(), tmp_path / "a.onnx")
    assert not list(tmp_path.iterdir())


class Optional(Td3):
    default_options: ClassVar = {"weight": 1.0, "note": None}


class Netless(Learner):
    def build(self):
        pass


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"net": {"actor": lambda: None}}, "called with (inputs, outputs)"),
        ({"net": {"actor": lambda inputs, outputs: 3}}, "gives an object of the type int"),
        ({"net": {"critic": lambda inputs, outputs: nn.Linear(inputs, 2)}}, "(2, 2) where (2, 1) is needed"),
        ({"net": {"actor": Gru}}, "Use ppo"),
        ({"net": {"actor": "nowhere:Net"}}, "current folder"),
        ({"learner": {"algorithm": Gru}}, "subclass of racer.algorithms.Learner"),
        ({"learner": {"algorithm": "td4"}}, "Did you mean td3"),
        ({"learner": {"algorithm": Netless}}, "must set self.net"),
        ({"learner": {"options": {"weight": 1}}}, "no default_options"),
        ({"learner": {"algorithm": Optional, "options": {"wieght": 1}}}, "Did you mean weight"),
        ({"learner": {"algorithm": Optional, "options": {"weight": "high"}}}, "must be a number"),
        ({"learner": {"algorithm": Optional, "options": {"note": object()}}}, "a list or a table"),
    ],
)
def test_a_part_that_does_not_fit_is_refused_with_the_reason(values, message):
    with pytest.raises(racer.RacerError, match=re.escape(message)):
        make_learner(build_config("td3", {"env": "Pendulum-v1", **values}), BOX)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "tag"), [("own_network", "train/value_loss"), ("own_learner", "train/critic_loss")])
def test_the_examples(name, tag, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name, "2048"])
    runpy.run_path(str(ROOT / f"examples/{name}.py"), run_name="__main__")
    assert re.search(r"After 2,048 steps: .*best lap", capsys.readouterr().out)
    (history,) = tmp_path.glob("runs/*/history.jsonl")
    assert json.loads(history.read_text().splitlines()[-1])[tag] > 0
