"""Dyna (Sutton 1991) with short roll-outs from real states (Janner et al. 2019): part of each batch is imagined."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from racer.algorithms.base import Learner
from racer.algorithms.dynamics import Dynamics
from racer.collect.messages import Rollout
from racer.config.schema import Config
from racer.replay.buffer import ReplayBuffer
from racer.replay.transitions import Transitions, joined
from racer.training.loops.base import Clock
from racer.training.loops.off_policy import OffPolicy

HOLD_OUT_EVERY = 10  # the model never trains on these places of the buffer
IMAGINED_KEPT = 20_000
STARTS_KEPT = 1000
IMAGINED_NOISE = 0.2


class Dyna(OffPolicy):
    def __init__(self, config: Config, learner: Learner, clock: Clock, random: np.random.Generator) -> None:
        super().__init__(config, learner, clock, random)
        self.model = Dynamics(learner.shapes, config.net.hidden, config.seed, learner.device)
        self.imagined = ReplayBuffer(learner.shapes, IMAGINED_KEPT, random)
        self.starts = np.zeros((0, learner.shapes.inputs), np.float32)
        self._imagined_per_batch = max(1, int(config.loop.imagined_share * config.learner.batch_size))

    def _real(self, held_out: bool) -> Transitions:
        size, stored = self.config.learner.batch_size, len(self.buffer)
        blocks = HOLD_OUT_EVERY * self.random.integers(max(1, stored // HOLD_OUT_EVERY), size=size)
        places = blocks if held_out else blocks + self.random.integers(1, HOLD_OUT_EVERY, size=size)
        return self.learner.tensors(self.buffer.take(places % stored))

    def _imagine(self, count: int) -> None:
        learner, policy = self.learner, self.learner.policy()
        observations = self.buffer.sample(count)[0].observation
        for _ in range(self.config.loop.imagined_steps):
            noise = IMAGINED_NOISE * self.random.standard_normal(
                (len(observations), learner.shapes.actions), np.float32
            )
            actions = np.clip(policy.actions(observations) + noise, -1, 1)
            following, rewards, endings = (
                part.cpu().numpy() for part in self.model.predict(learner.tensor(observations), learner.tensor(actions))
            )
            self.imagined.add(
                Transitions(observations, actions, rewards, self.config.learner.gamma * (1 - endings), following)
            )
            observations = following[endings < 0.5]
            if not len(observations):
                break

    def update(self, times: int) -> None:
        for _ in range(times):
            real, _ = self.buffer.sample(self.config.learner.batch_size - self._imagined_per_batch)
            imagined, _ = self.imagined.sample(self._imagined_per_batch)
            self.learner.update(self.learner.tensors(joined([real, imagined])))

    def learn(self, rollout: Rollout) -> None:
        updates = self.store(rollout)
        assert rollout.transitions is not None
        self.model.watch(self.learner.tensors(rollout.transitions))
        new_starts = [episode.observations[:1] for episode in rollout.episodes]
        self.starts = np.concatenate([self.starts, *new_starts])[-STARTS_KEPT:]
        if updates:
            for _ in range(math.ceil(updates / 2)):
                self.model.update(self._real(held_out=False))
            self.figures["model/hold_out_error"] = self.model.error(self._real(held_out=True))
            self._imagine(max(1, updates * self._imagined_per_batch // 4))
            self.update(updates)

    def state(self) -> dict[str, Any]:
        model = {"model": self.model.state(), "shapes": asdict(self.learner.shapes), "starts": self.starts}
        return {**super().state(), **model, "imagined": self.imagined.state()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.model.restore(state["model"])
        self.imagined.restore(state["imagined"])
        self.starts = np.array(state["starts"])
