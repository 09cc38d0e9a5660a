"""The learners, by the names that `learner.algorithm` takes."""

from racer.learners.base import Learner
from racer.learners.dqn import Dqn
from racer.learners.ppo import Ppo
from racer.learners.td3 import Td3

LEARNERS: dict[str, type[Learner]] = {"td3": Td3, "dqn": Dqn, "ppo": Ppo}
