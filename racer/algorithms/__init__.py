"""The learners, by the names that `learner.algorithm` takes."""

from collections.abc import Callable

from racer.algorithms.base import Learner
from racer.algorithms.dqn import Dqn
from racer.algorithms.fused_td3 import make_td3
from racer.algorithms.ppo import Ppo
from racer.config.schema import Config
from racer.policies.shapes import Shapes

LEARNERS: dict[str, Callable[..., Learner]] = {"td3": make_td3, "dqn": Dqn, "ppo": Ppo}


def make_learner(config: Config, shapes: Shapes, device: str = "cpu") -> Learner:
    return LEARNERS[config.learner.algorithm](shapes, config.learner, config.net, config.seed, device)
