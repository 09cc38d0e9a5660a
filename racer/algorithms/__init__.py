"""The learners. `learner.algorithm` names a module here, whose learner has the same name: td3.py has Td3."""

import pkgutil
from importlib import import_module

from racer.algorithms.base import Learner
from racer.algorithms.fused_td3 import FusedTd3, can_fuse
from racer.algorithms.td3 import Td3
from racer.config.learners import Td3Settings
from racer.config.schema import Config
from racer.policies.shapes import Shapes
from racer.replay.transitions import Trajectories, Transitions
from sim_bridge.errors import RacerError, unknown
from sim_bridge.plugins import is_plugin, resolve

__all__ = ["Learner", "Trajectories", "Transitions"]


def _is_learner(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Learner)


def _built_in() -> dict[str, type[Learner]]:
    modules = [module.name for module in pkgutil.iter_modules(__path__)]
    namesakes = {name: vars(import_module(f"{__name__}.{name}")).get(name.capitalize()) for name in modules}
    return {name: kind for name, kind in namesakes.items() if kind and _is_learner(kind)}


LEARNERS = _built_in()


def learner_class(name: str) -> type[Learner]:
    if is_plugin(name):
        if not _is_learner(kind := resolve(name, "learner")):
            raise RacerError(f"The learner {name} must be a subclass of racer.algorithms.Learner.")
        return kind
    if name.lower() not in LEARNERS:
        raise unknown("learner.algorithm", name, LEARNERS, "Your own learner is named MODULE:NAME.")
    return LEARNERS[name.lower()]


def make_learner(config: Config, shapes: Shapes, device: str = "cpu") -> Learner:
    kind = learner_class(config.learner.algorithm)
    if kind is Td3 and isinstance(config.learner, Td3Settings) and can_fuse(shapes, config.learner, config.net, device):
        kind = FusedTd3
    return kind(shapes, config.learner, config.net, config.seed, device)
