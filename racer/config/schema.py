"""A run's settings, each documented where it is declared."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated

from racer.config.learners import LearnerSettings, Learning, OffPolicySettings, Td3Settings
from racer.config.loops import LEAST_POLISH_CARS, Looping
from racer.config.parts import Exploration, Network, Replaying
from racer.config.ranges import Share, Steps, between
from sim_bridge.engines.simulation import Simulation
from sim_bridge.task.driving.interface import Interface
from sim_bridge.task.scoring.episode import Episode
from sim_bridge.torcs.catalog import find_track, tracks
from sim_bridge.torcs.install import has_engine

__all__ = ["Config", "Exploration", "Learning", "Looping", "Network", "Replaying"]

LEAST_MINUTES = 0.001
STOP_ENV = "sim_bridge/TorcsStop-v0"


def is_in_torcs(env: str) -> bool:
    return not env or env.startswith("sim_bridge/")


def _references(names: Sequence[str], torcs: str) -> tuple[str, ...]:
    return tuple(find_track(name, torcs).reference for name in names)


def _of_category(word: str, torcs: str) -> list[str]:
    return [name for name, track in tracks(torcs).items() if track.category == word.lower()]


@dataclass(frozen=True)
class Config:
    """The run"""

    preset: str = "fast"
    minutes: Annotated[float, between(LEAST_MINUTES, 1e6)] = 2.0
    """Wall-clock minutes to train, unless steps is given."""
    steps: Steps = 0
    """Transitions to train for. The same seed and steps give the same driver."""
    seed: Annotated[int, between(0, 2**32 - 1)] = 0
    """Seed of all randomness."""
    env: str = ""
    """A Gymnasium id to train on in place of TORCS."""
    start_from: str = ""
    """A saved driver to start from: its weights, car, set-up, interface and limits."""
    racecraft: Share = 0.0
    """Share of the budget for racecraft, a second network that corrects the first among other cars. The first learns
    alone, before it. With 0, one network learns everything."""
    specialists: tuple[str, ...] = ()
    """Tracks for which a driver that goes anywhere also gets a network of their own, after the budget above. The words
    road, dirt and oval stand for all such tracks."""
    specialist_steps: Annotated[int, between(1, 10**12)] = 300_000
    """Transitions to train each of those for."""
    callbacks: tuple[str, ...] = ()
    """Your own functions, as MODULE:NAME, that follow the run and may stop it."""
    device: str = "cpu"
    """Where the learner runs: cpu, cuda, cuda:N, or auto for a GPU where there is one."""
    threads: Annotated[int, between(1, 1024)] = 1
    """CPU threads of the learner."""
    ray: str = ""
    """Collect on the Ray cluster at this address; local starts one."""
    collectors: Annotated[int, between(0, 1024)] = 0
    """Processes that drive, on this machine or on Ray; 0 chooses by the number of cores."""
    sim: Simulation = field(default_factory=Simulation)
    interface: Interface = field(default_factory=Interface)
    episode: Episode = field(default_factory=Episode)
    net: Network = field(default_factory=Network)
    learner: LearnerSettings = field(default_factory=Td3Settings)
    replay: Replaying = field(default_factory=Replaying)
    noise: Exploration = field(default_factory=Exploration)
    loop: Looping = field(default_factory=Looping)

    @property
    def racing(self) -> bool:
        return not self.env

    @property
    def in_torcs(self) -> bool:
        return is_in_torcs(self.env)

    @property
    def n_step(self) -> int:
        """An on-policy learner gets single steps."""
        return self.learner.n_step if isinstance(self.learner, OffPolicySettings) else 1

    @property
    def step_seconds(self) -> float:
        return (self.interface.control_period if self.in_torcs else 0.1) * self.net.frame_skip

    @property
    def trial_variants(self) -> int:
        """Polish drives a trial's races beside its population, which needs some of the cars."""
        room = self.loop.cars // self.sim.track_count - LEAST_POLISH_CARS
        return min(self.loop.trial_variants, room) if self.loop.kind == "polish" else self.loop.trial_variants

    def resolved(self) -> "Config":
        """With tracks, car and files in their stored spelling. Unknown ones raise."""
        if not self.in_torcs or ((self.sim.connect or self.ray) and not has_engine()):
            return self
        torcs = self.sim.torcs[0]
        loop = replace(self.loop, trial_tracks=_references(self.loop.trial_tracks, torcs))
        specialists = [name for word in self.specialists for name in _of_category(word, torcs) or [word]]
        once_each = tuple(dict.fromkeys(_references(specialists, torcs)))
        return replace(self, sim=self.sim.resolved(), loop=loop, specialists=once_each)
