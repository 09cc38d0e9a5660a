"""The outer loops of training, and what they share."""

import numpy as np

from racer.algorithms.base import Learner
from racer.config.schema import Config
from racer.training.loops.base import Clock, Loop
from racer.training.loops.cem_rl import CemRl
from racer.training.loops.dyna import Dyna
from racer.training.loops.off_policy import OffPolicy
from racer.training.loops.on_policy import OnPolicy
from racer.training.loops.polish import Polish

OFF_POLICY_LOOPS: dict[str, type[Loop]] = {"plain": OffPolicy, "cem-rl": CemRl, "dyna": Dyna, "polish": Polish}


def make_loop(config: Config, learner: Learner, clock: Clock, random: np.random.Generator) -> Loop:
    kind = OnPolicy if learner.on_policy else OFF_POLICY_LOOPS[config.loop.kind]
    return kind(config, learner, clock, random)
