"""Train, load and evaluate drivers for TORCS. The names in __all__ are the whole public API."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from racer.api import compare, demonstrate, evaluate, imitate, league, report, resume, train, watch
    from racer.drivers.driver import Driver, load
    from racer.training.callbacks import Status
    from racer.training.model_env import ModelEnv
    from sim_bridge.errors import RacerError

if "gymnasium" in sys.modules:  # such a script gets our environments' ids, while the command line starts without them
    import_module("sim_bridge")

__all__ = [
    "Driver",
    "ModelEnv",
    "RacerError",
    "Status",
    "compare",
    "demonstrate",
    "evaluate",
    "imitate",
    "league",
    "load",
    "report",
    "resume",
    "train",
    "watch",
]
_HOMES = {
    "Driver": "racer.drivers.driver",
    "load": "racer.drivers.driver",
    "ModelEnv": "racer.training.model_env",
    "RacerError": "sim_bridge.errors",
    "Status": "racer.training.callbacks",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'racer' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "racer.api")), name)
