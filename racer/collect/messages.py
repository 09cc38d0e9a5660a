"""What passes between the learner and its collectors."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from racer.policies.protocol import Policy, State
from racer.policies.shapes import Shapes
from racer.replay.transitions import Transitions
from sim_bridge.arrays import Array
from sim_bridge.road.track_map import TrackMap
from sim_bridge.task.car_spec import CarSpec


@dataclass(frozen=True)
class EnvInfo:
    """What a collector finds out about its environment."""

    shapes: Shapes
    car: CarSpec = field(default_factory=CarSpec)
    maps: tuple[TrackMap, ...] = ()


@dataclass(frozen=True)
class Provisions:
    """What a collector needs beside the config."""

    maps: tuple[TrackMap, ...] = ()  # those that the driver has learned by, in place of today's surveys
    trust: bool = False  # whether an opponent's file may import the code that it names


NO_PROVISIONS = Provisions()


@dataclass(frozen=True)
class Explore:
    """Asks for transitions, with trials beside them when they are due."""

    policies: tuple[Policy, ...]  # they share the cars evenly
    candidate: Policy  # what trials test
    version: int  # the learner's update count
    steps: int  # of every car
    progress: float = 0.0
    random: bool = False  # the warm-up


@dataclass(frozen=True)
class RacePopulation:
    """Asks for a score of each of these policies, and no other driving."""

    members: tuple[Policy, ...]
    version: int


@dataclass(frozen=True)
class FinalTrials:
    """Asks for a trial of the last weights, and the end of any that are under way."""

    candidate: Policy
    version: int


Request = Explore | RacePopulation | FinalTrials


@dataclass(frozen=True)
class Trial:
    """A policy's noise-free test."""

    policy: Policy
    version: int
    score: tuple[float, ...]  # higher is better
    figures: dict[str, float]  # by TensorBoard tag


@dataclass(frozen=True)
class EpisodeEnd:
    figures: dict[str, Any]
    observations: Array  # the first and the last
    actions: Array


@dataclass
class Rollout:
    version: int
    steps: int = 0
    transitions: Transitions | None = None
    episodes: list[EpisodeEnd] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    first_state: State = None  # a recurrent policy's, before the first step
    # These four are steps x cars.
    rewards: Any = None
    starts: Any = None  # True where an episode begins
    ended: Any = None
    usable: Any = None  # False where a trial drove
    noise: Any = None  # root mean square per action
    scores: list[tuple[float, ...]] = field(default_factory=list)  # of the members; `trials` holds only one
    seen: Any = None  # the first member's observations
    state: dict[str, Any] = field(default_factory=dict)  # the collector's, for checkpoints


class Pool(Protocol):
    """One or more collectors. Each request gives exactly one rollout."""

    env_info: EnvInfo
    depth: int  # requests worth keeping under way

    @property
    def pending(self) -> int: ...
    def submit(self, request: Request) -> None: ...
    def finish(self, request: Request) -> None:
        """Gives this request to every collector."""

    def receive(self) -> Rollout: ...
    def close(self) -> None: ...
