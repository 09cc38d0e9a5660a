"""The learners, by the names that `learner.algorithm` takes."""

from collections.abc import Callable

from racer.learners.base import Learner
from racer.learners.dqn import Dqn
from racer.learners.fused_td3 import make_td3
from racer.learners.ppo import Ppo

LEARNERS: dict[str, Callable[..., Learner]] = {"td3": make_td3, "dqn": Dqn, "ppo": Ppo}
