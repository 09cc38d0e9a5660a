"""Store each harvest, then update as often as the update-to-data ratio says."""

from typing import Any

import numpy as np

from racer.collect.messages import Harvest
from racer.config import Config
from racer.learners.base import Learner
from racer.loops.base import Clock, Loop
from racer.replay.buffer import ReplayBuffer
from racer.replay.prioritised import PrioritisedBuffer
from racer.replay.transitions import Transitions
from sim_bridge.telemetry import Array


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

    def store(self, harvest: Harvest) -> int:
        """Returns the number of updates that the harvest has earned."""
        assert harvest.transitions is not None
        self.buffer.add(harvest.transitions)
        self.learner.watch(harvest.transitions)
        loop = self.config.loop
        first_useful = max(loop.learning_starts, self.config.learner.n_step * loop.cars * self.config.collectors)
        earning = min(harvest.steps, max(0, self.clock.steps - first_useful))
        updates, self._owed = divmod(self._owed + earning * loop.updates_per_step, 1)
        return int(updates)

    def sample(self) -> tuple[Transitions, Array | None]:
        return self.buffer.sample(self.config.learner.batch_size, self.clock.progress)

    def learn(self, harvest: Harvest) -> None:
        self.update(self.store(harvest))

    def update(self, times: int) -> None:
        learner = self.learner
        for _ in range(times):
            batch, weights = self.sample()
            errors = learner.update(learner.tensors(batch), None if weights is None else learner.tensor(weights))
            if weights is not None:
                self.buffer.learned(errors.cpu())

    def state(self) -> dict[str, Any]:
        return {"replay": self.buffer.state(), "owed": self._owed}

    def restore(self, state: dict[str, Any]) -> None:
        self.buffer.restore(state["replay"])
        self._owed = state["owed"]
