"""Store each rollout, then update as often as the update-to-data ratio says."""

from typing import Any

import numpy as np

from racer.algorithms.base import Learner
from racer.collect.messages import Rollout
from racer.config.schema import Config
from racer.replay.buffer import ReplayBuffer
from racer.replay.prioritised import PrioritisedBuffer
from racer.replay.transitions import Transitions
from racer.training.loops.base import Clock, Loop
from sim_bridge.arrays import Array


class OffPolicy(Loop):
    def __init__(self, config: Config, learner: Learner, clock: Clock, random: np.random.Generator) -> None:
        super().__init__(config, learner, clock, random)
        shapes, replay = learner.shapes, config.replay
        self.buffer = (
            PrioritisedBuffer(shapes, replay, random)
            if replay.priority
            else ReplayBuffer(shapes, replay.capacity, random)
        )
        self._owed = 0.0  # a fraction of an update

    def store(self, rollout: Rollout) -> int:
        """Returns the number of updates that the rollout has earned."""
        assert rollout.transitions is not None
        self.buffer.add(rollout.transitions)
        self.learner.watch(rollout.transitions)
        loop = self.config.loop
        first_useful = max(loop.learning_starts, self.config.learner.n_step * loop.cars * self.config.collectors)
        earning = min(rollout.steps, max(0, self.clock.steps - first_useful))
        updates, self._owed = divmod(self._owed + earning * loop.updates_per_step, 1)
        return int(updates)

    def sample(self) -> tuple[Transitions, Array | None]:
        return self.buffer.sample(self.config.learner.batch_size, self.clock.progress)

    def learn(self, rollout: Rollout) -> None:
        self.update(self.store(rollout))

    def update(self, times: int) -> None:
        learner = self.learner
        for _ in range(times):
            batch, weights = self.sample()
            errors = learner.update(learner.tensors(batch), None if weights is None else learner.tensor(weights))
            if weights is not None:
                self.buffer.learned(errors.numpy(force=True))

    def state(self) -> dict[str, Any]:
        return {"replay": self.buffer.state(), "owed": self._owed}

    def restore(self, state: dict[str, Any]) -> None:
        self.buffer.restore(state["replay"])
        self._owed = state["owed"]
