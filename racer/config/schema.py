"""A run's settings, each documented where it is declared. Combinations that make no sense are refused."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Annotated

from racer.config.learners import Learning
from racer.config.loops import LEAST_POLISH_CARS, Looping
from racer.config.parts import Exploration, Network, Replaying
from racer.config.ranges import Range, Steps, Table
from sim_bridge.engines.simulation import Simulation
from sim_bridge.errors import RacerError
from sim_bridge.task.driving.interface import Interface
from sim_bridge.task.scoring.episode import Episode
from sim_bridge.torcs.install import has_engine


@dataclass(frozen=True)
class Config(Table):
    """The run"""

    preset: str = "fast"
    minutes: Annotated[float, Range(0.001, 1e6)] = 2.0
    """Wall-clock minutes to train, unless steps is given."""
    steps: Steps = 0
    """Transitions to train for. The same seed and steps give the same driver."""
    seed: Annotated[int, Range(0, 2**32 - 1)] = 0
    """Seed of all randomness."""
    env: str = ""
    """A Gymnasium id to train on in place of TORCS."""
    start_from: str = ""
    """A saved driver whose weights training starts from."""
    callbacks: tuple[str, ...] = ()
    """Your own functions, as MODULE:NAME, that follow the run and may stop it."""
    device: str = "cpu"
    """Where the learner runs: cpu, cuda or cuda:N."""
    threads: Annotated[int, Range(1, 1024)] = 1
    """CPU threads of the learner."""
    ray: str = ""
    """Collect on the Ray cluster at this address; local starts one."""
    collectors: Annotated[int, Range(0, 1024)] = 0
    """Processes that drive, on this machine or on Ray; 0 chooses by the number of cores."""
    sim: Simulation = field(default_factory=Simulation)
    interface: Interface = field(default_factory=Interface)
    episode: Episode = field(default_factory=Episode)
    net: Network = field(default_factory=Network)
    learner: Learning = field(default_factory=Learning)
    replay: Replaying = field(default_factory=Replaying)
    noise: Exploration = field(default_factory=Exploration)
    loop: Looping = field(default_factory=Looping)

    def __post_init__(self) -> None:
        super().__post_init__()
        if reason := next(self._conflicts(), None):
            raise RacerError(reason)

    @property
    def racing(self) -> bool:
        return not self.env

    @property
    def in_torcs(self) -> bool:
        return self.racing or self.env.startswith("sim_bridge/")

    @property
    def step_seconds(self) -> float:
        return (self.interface.control_period if self.in_torcs else 0.1) * self.net.frame_skip

    @property
    def trial_variants(self) -> int:
        """Polish drives a trial's races beside its population, which needs some of the cars."""
        room = self.loop.cars // len(self.sim.track) - LEAST_POLISH_CARS
        return min(self.loop.trial_variants, room) if self.loop.kind == "polish" else self.loop.trial_variants

    def resolved(self) -> "Config":
        """With tracks, car and files in their stored spelling. Unknown ones raise."""
        if not self.in_torcs or ((self.sim.connect or self.ray) and not has_engine()):
            return self
        return replace(self, sim=self.sim.resolved())

    def _conflicts(self) -> Iterator[str]:
        if not self.in_torcs and self.sim != Simulation():
            yield "env replaces TORCS, so track, car and the other TORCS settings cannot go with it."
        if self.sim.connect and (self.ray or self.collectors > 1):
            yield "A remote server has room for one car, so connect cannot go with ray or several collectors."
        yield from self.learner.conflicts(self)
        yield from self.loop.conflicts(self)
        yield from self.replay.conflicts(self)
