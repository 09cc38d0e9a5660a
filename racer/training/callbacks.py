"""Lets a user's own functions follow a run, add to its logs and end it early."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from sim_bridge.errors import RacerError, require, unexpected
from sim_bridge.plugins import resolve

if TYPE_CHECKING:
    from racer.algorithms.base import Learner


@dataclass
class Status:
    """Where a run stands after a round of driving and learning."""

    steps: int
    seconds: float
    progress: float  # the share of the budget that is used
    episodes: list[dict[str, Any]]  # those that ended in this round, each with its return and length
    trials: list[dict[str, float]]  # those that ended in this round, each with its figures by TensorBoard tag
    best: dict[str, Any]  # the figures of the best trial so far
    learner: "Learner"
    phase: str = ""  # names the specialist that is learning
    logged: dict[str, float] = field(default_factory=dict, repr=False)
    stopped: bool = field(default=False, repr=False)

    def log(self, tag: str, value: float) -> None:
        """Adds a figure to TensorBoard and the history. A tag without a group goes under `callbacks/`."""
        self.logged[tag if "/" in tag else f"callbacks/{tag}"] = float(value)

    def stop(self) -> None:
        """Ends the run after this round, with a checkpoint and a last trial."""
        self.stopped = True


Callback = Callable[[Status], object]


def _load(name: str) -> Callback:
    found = resolve(name, "callback")
    callback: Any = found() if inspect.isclass(found) else found
    require(callable(callback), "The callback", name, "a function of the run's status, or a class with __call__")
    return callback


class Callbacks:
    def __init__(self, names: Sequence[str]) -> None:
        self._callbacks = {name: _load(name) for name in names}

    def __call__(self, status: Status) -> None:
        for name, callback in self._callbacks.items():
            try:
                callback(status)
            except RacerError:
                raise
            except Exception as error:
                raise RacerError(f"The callback {name} failed: {unexpected(error)}") from error
