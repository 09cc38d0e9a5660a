"""Drive a roll-out with the current policy, learn from it, and drop it."""

import numpy as np
import torch

from racer.algorithms.base import Learner
from racer.collect.messages import Rollout
from racer.config.schema import Config
from racer.replay.transitions import Trajectories
from racer.training.loops.base import Clock, Loop
from sim_bridge.errors import require


class OnPolicy(Loop):
    overlaps = False

    def __init__(self, config: Config, learner: Learner, clock: Clock, random: np.random.Generator) -> None:
        super().__init__(config, learner, clock, random)
        for name, value, needed in (
            ("learner.n_step", config.n_step, 1),
            ("noise.kind", config.noise.kind, "none"),
            ("replay.priority", config.replay.priority, 0),
            ("replay.hindsight", config.replay.hindsight, "none"),
            ("loop.kind", config.loop.kind, "plain"),
            ("connect", config.sim.connect, ""),
        ):
            require(value == needed, name, value, f"{needed!r} for an on-policy learner, as in the preset ppo")

    @property
    def warming_up(self) -> bool:
        return False  # only the policy's own actions can be learned from

    def _trajectories(self, rollout: Rollout) -> Trajectories:
        learner, (steps, cars) = self.learner, rollout.ended.shape
        assert rollout.transitions is not None  # ordered by step, then by car
        columns = [column.unflatten(0, (steps, cars)) for column in learner.tensors(rollout.transitions)]
        marks = [torch.tensor(mark, device=learner.device) for mark in (rollout.starts, rollout.ended, rollout.usable)]
        state = np.zeros((cars, learner.net.state_size)) if rollout.first_state is None else rollout.first_state
        return Trajectories._make([*columns, *marks, learner.tensor(state)])

    def learn(self, rollout: Rollout) -> None:
        assert rollout.transitions is not None
        self.learner.learn(self._trajectories(rollout))
        self.learner.watch(rollout.transitions)  # afterwards: the old probabilities need the old normaliser
