"""Store each rollout, then update as often as the update-to-data ratio says."""

from typing import Any

import numpy as np
from torch import Tensor

from racer.algorithms.base import Learner
from racer.collect.messages import Rollout
from racer.config.schema import Config
from racer.replay.buffer import ReplayBuffer
from racer.replay.prioritised import PrioritisedBuffer
from racer.training.loops.base import Clock, Loop
from sim_bridge.errors import RacerError

UPDATES_AT_ONCE = 64  # bounds the memory for their places and noise


class OffPolicy(Loop):
    def __init__(self, config: Config, learner: Learner, clock: Clock, random: np.random.Generator) -> None:
        super().__init__(config, learner, clock, random)
        shapes, replay = learner.shapes, config.replay
        self.buffer = (
            PrioritisedBuffer(shapes, replay, random)
            if replay.priority
            else ReplayBuffer(shapes, replay.capacity, random, replay.recent)
        )
        self._owed = 0.0  # a fraction of an update

    def store(self, rollout: Rollout) -> int:
        """Returns the number of updates that the rollout has earned."""
        assert rollout.transitions is not None
        self.buffer.add(rollout.transitions)
        self.learner.watch(rollout.transitions)
        loop = self.config.loop
        first_useful = max(loop.learning_starts, self.config.n_step * loop.cars * self.config.collectors)
        earning = min(rollout.steps, max(0, self.clock.steps - first_useful))
        updates, self._owed = divmod(self._owed + earning * loop.updates_per_step, 1)
        return int(updates)

    def learn(self, rollout: Rollout) -> None:
        self.update(self.store(rollout))

    def update(self, times: int) -> None:
        if self.config.replay.priority:
            for _ in range(times):
                self._update_by_priority()
            return
        for done in range(0, times, UPDATES_AT_ONCE):
            shape = (min(UPDATES_AT_ONCE, times - done), self.config.learner.batch_size)
            self.learner.update_many(self.buffer.stored, self.buffer.random_places(shape))

    def _update_by_priority(self) -> None:
        """Each batch depends on the errors of the last."""
        learner = self.learner
        batch, weights = self.buffer.sample(self.config.learner.batch_size, self.clock.progress)
        assert weights is not None
        errors = learner.update(learner.tensors(batch), learner.tensor(weights))
        if not isinstance(errors, Tensor) or errors.shape != (batch.size,):
            raise RacerError(
                f"replay.priority needs {type(learner).__name__}.update to return a tensor with one TD error for each "
                "transition of the batch."
            )
        self.buffer.learned(errors.numpy(force=True))

    def state(self) -> dict[str, Any]:
        return {"replay": self.buffer.state(), "owed": self._owed}

    def restore(self, state: dict[str, Any]) -> None:
        self.buffer.restore(state["replay"])
        self._owed = state["owed"]
