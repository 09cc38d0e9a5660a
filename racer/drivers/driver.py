"""A saved driver: everything needed to drive any SCR server, in one file."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Env

from racer.config.migrations import upgraded_env_arguments
from racer.config.phases import solo_interface
from racer.consent import requests_in, require_consent, trusting
from racer.drivers.migration import migrated
from racer.drivers.shipped import DRIVER_FILE, is_track_driver, shipped_file, shipped_names
from racer.navigation.shipped_maps import is_shipped, shipped_maps
from racer.piloting.assembly import ALL_STAGES, ANYWHERE_STAGES, BY_SIGHT_STAGES, USUAL_STAGES, Blueprint
from racer.policies.agent import Agent
from racer.policies.flat_env import FlatEnv, make_single, make_vector
from racer.policies.foreign import ForeignPolicy, twin_of
from racer.policies.network import NetworkPolicy
from racer.policies.protocol import Policy
from racer.policies.racecraft import is_like, solo_of, with_solo
from racer.policies.stored import policy_from_tree
from racer.policies.wrappers import observation_change
from racer.storage import load_tree, save_tree, unpacking
from sim_bridge.engines.simulation import Simulation
from sim_bridge.envs.vector import TorcsVectorEnv
from sim_bridge.errors import RacerError, require, unknown
from sim_bridge.field.seats import DEFAULT_CAR, DEFAULT_TRACK, setup_text
from sim_bridge.pilots.recovery import LEEWAY
from sim_bridge.road.track_map import TrackMap
from sim_bridge.settings import overlay, share_out
from sim_bridge.task.car_spec import CarSpec
from sim_bridge.task.driving.interface import Interface
from sim_bridge.task.scoring.episode import Episode
from sim_bridge.torcs.catalog import cars, find_track
from sim_bridge.torcs.install import STOCK, has_engine
from sim_bridge.torcs.proofread import spelt_as
from sim_bridge.torcs.race import ScrCar
from sim_bridge.torcs.survey import survey
from sim_bridge.torcs.tracks_134 import OTHER_CIRCUITS

BEST_FOLDER, SOLO_FOLDER = "best", "solo"  # of a run; the second is the run of its first phase
RACING_ENV = "sim_bridge/Torcs-v0"
SLOWEST_LAP = 20.0  # m/s; an episode of `make_env` is long enough for a lap at this speed
MOST_TERMS_SHOWN = 5
LIMITS = ("track_limit", "damage_limit", "end_on_foul")
IGNORED_ENV_ARGUMENTS = ("launch", "connect", "reward")  # a driver file may come from anyone


@dataclass(frozen=True, eq=False, repr=False)
class Driver:
    policy: Policy
    interface: Interface = field(default_factory=Interface)
    tracks: tuple[str, ...] = (DEFAULT_TRACK,)  # where it was trained
    # Of those, if it observes a map. If it goes anywhere, only of its specialists' tracks that are not stock.
    maps: tuple[TrackMap, ...] = ()
    torcs: tuple[str, ...] = (STOCK,)  # those that it was trained for: versions, or folders
    car: str = DEFAULT_CAR
    car_spec: CarSpec = field(default_factory=CarSpec)
    fuel: float = 0.0  # 0 is a full tank
    setup: str = ""  # the text of its car set-up file
    # The limits that it has learned to stay within, as in Episode.
    track_limit: float = 1.0
    damage_limit: float = 0.0
    end_on_foul: bool = True
    stages: tuple[str, ...] = USUAL_STAGES  # of its pilot
    specialists: dict[str, NetworkPolicy] = field(default_factory=dict)  # solo policies, by the name of their track
    env: str = ""  # a Gymnasium id, if it is no racing driver
    env_arguments: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)  # preset, seed, steps, seconds, reward_scale, score
    name: str = "driver"  # not stored

    def __post_init__(self) -> None:
        require(len(self.torcs) > 0, "The driver's torcs", self.torcs, "one or more versions or folders")
        in_order = tuple(name for name in ALL_STAGES if name in self.stages) == self.stages
        fitting = in_order and self.stages[-2:] in (USUAL_STAGES, BY_SIGHT_STAGES)
        expectation = f"some of {', '.join(ALL_STAGES)}, in that order, and end with recover or back_out and policy"
        require(fitting, "The driver's list of stages", self.stages, expectation)

    def __repr__(self) -> str:
        if self.env:
            return f"<Driver {self.name}: {self.env}>"
        where = self.tracks[0] if len(self.tracks) == 1 else f"{len(self.tracks)} tracks"
        terms = self.interface.observation
        observed = "+".join(terms) if len(terms) <= MOST_TERMS_SHOWN else f"{len(terms)} terms"
        return f"<Driver {self.name}: {where} in {self.car}, observing {observed}>"

    @property
    def goes_anywhere(self) -> bool:
        """Whether it has learned to drive by any map, and by a sketch of its own."""
        return "locate" in self.stages

    def drives(self, car: str) -> bool:
        """Whether this is the name or the title of its own car."""
        return bool(spelt_as(car, [self.car, cars().get(self.car, self.car) if has_engine() else self.car]))

    @property
    def has_racecraft(self) -> bool:
        return self.policy.shapes.solo_frame > 0

    @property
    def specialist_limit(self) -> float:
        """A specialist knows its verges, so it may go as far as the recovery allows, unless it keeps to the road."""
        return round(self.track_limit + LEEWAY, 3) if self.track_limit > 1 else self.track_limit

    def has_specialist_for(self, track: TrackMap) -> bool:
        """An edited copy of a track is another track, whatever its name."""
        if track.name not in self.specialists:
            return False
        namesakes = [own for own in self.maps if own.name == track.name]
        return any(own.matches(track) for own in namesakes) if namesakes else is_shipped(track)

    def policy_on(self, track: TrackMap) -> Policy:
        """With its specialist for this track, if it has one."""
        if isinstance(self.policy, NetworkPolicy) and self.has_specialist_for(track):
            return with_solo(self.policy, self.specialists[track.name])
        return self.policy

    def on(self, track: str) -> "Driver":
        """A copy whose `make_env` and `act` are for this one track, with its specialist if it has one."""
        own_map = survey(find_track(track, self.torcs[0]), ScrCar(self.car)).map
        if not self.has_specialist_for(own_map):
            return replace(self, tracks=(track,))
        limit = self.specialist_limit
        return replace(self, tracks=(track,), policy=self.policy_on(own_map), track_limit=limit, specialists={})

    def blueprint(self, car: CarSpec, tracks: Sequence[TrackMap] = ()) -> Blueprint:
        """Of its pilot in this car, on one of these tracks. A specialist knows only the driver's own car."""
        known = [track for track in tracks if car == self.car_spec and self.has_specialist_for(track)]
        specialists = {track: self.policy_on(track) for track in known}
        return Blueprint(self.stages, self.policy, self.interface, car, self.track_limit, specialists)

    def act(self, observation: Any, starts: Any = False) -> Any:
        """The environment's action for its observation, or a batch of actions for a batch. `starts` marks the first
        observation of an episode, where a recurrent or frame-stacking driver must forget the previous one."""
        return self._agent.act(observation, starts)

    @cached_property
    def _agent(self) -> Agent:
        return Agent(self.policy)

    @classmethod
    def from_policy(cls, policy: Any, env: Any, name: str = "") -> "Driver":
        """For an object with Stable-Baselines3's `predict`, or a function from one observation to one action.
        `env` is the racing environment that it acts in, with its wrappers."""
        with closing(twin_of(env)) as twin:
            spaces = twin.single_observation_space, twin.single_action_space
            foreign = ForeignPolicy(policy, *spaces, normalise=observation_change(policy, env))
            return replace(cls.for_env(foreign, twin), name=name or foreign.name)

    @classmethod
    def for_env(cls, policy: Policy, env: TorcsVectorEnv) -> "Driver":
        simulation = env.simulation.resolved() if has_engine() else env.simulation
        return cls.trained(policy, simulation, env.interface, env.episode, env.car_spec, env.maps)

    @classmethod
    def trained(
        cls,
        policy: Policy,
        simulation: Simulation,
        interface: Interface,
        episode: Episode,
        car_spec: CarSpec,
        maps: Sequence[TrackMap],
    ) -> "Driver":
        """One that has learned under these settings. If it has learned to drive by sketches, it can find its own map
        on any track, and carries none."""
        goes_anywhere = episode.sketch_share > 0 and interface.needs_map
        by_sight = set(interface.observation) == {"camera", "instruments"}
        return cls(
            policy,
            interface,
            tracks=simulation.track,
            torcs=simulation.torcs,
            maps=tuple(dict.fromkeys(maps)) if interface.needs_map and not goes_anywhere else (),
            car=simulation.car,
            car_spec=car_spec,
            fuel=simulation.fuel,
            setup=setup_text(simulation.setup),
            track_limit=episode.track_limit,
            damage_limit=episode.damage_limit,
            end_on_foul=episode.end_on_foul,
            stages=ANYWHERE_STAGES if goes_anywhere else BY_SIGHT_STAGES if by_sight else USUAL_STAGES,
        )

    def make_env(self, *, trust: bool = False, **settings: Any) -> Env[Any, Any]:
        """The Gymnasium environment whose observations and actions are this driver's, on its first track and TORCS."""
        with trusting(trust):
            return make_single(self.env or RACING_ENV, **self._env_settings(settings))

    def make_flat_env(self, copies: int, **settings: Any) -> FlatEnv:
        env = make_vector(self.env or RACING_ENV, copies, **self._env_settings(settings))
        return FlatEnv(env, self.policy.shapes.stack)

    def _env_settings(self, given: dict[str, Any]) -> dict[str, Any]:
        if self.env:
            settings = {name: value for name, value in self.env_arguments.items() if name not in IGNORED_ENV_ARGUMENTS}
            require_consent(f"The driver {self.name}", requests_in({"env": self.env, **settings}))
            return settings | given
        settings = asdict(self.interface) | {name: getattr(self, name) for name in LIMITS}
        settings |= {"track": self.tracks[:1] or DEFAULT_TRACK, "car": self.car, "maps": self.maps}
        settings["torcs"] = self.torcs[:1]
        in_own_car = "car" not in given or self.drives(str(given["car"]))
        if in_own_car and not given.get("connect"):  # as in a race
            settings |= {"fuel": self.fuel, "setup": self.setup}
        if self.maps:
            settings["time_limit"] = max(Episode().time_limit, round(self.maps[0].length / SLOWEST_LAP))
        return settings | given

    def save(self, folder: str | Path) -> None:
        tree = {part.name: getattr(self, part.name) for part in fields(self) if part.name != "name"}
        tree |= {
            "policy": self.policy.to_tree(),
            "specialists": {name: policy.to_tree() for name, policy in self.specialists.items()},
            "interface": asdict(self.interface),
            "maps": [asdict(track) for track in self.maps],
            "car_spec": asdict(self.car_spec),
        }
        save_tree(Path(folder).expanduser() / DRIVER_FILE, "driver", tree)

    @classmethod
    def read(cls, file: Path, name: str) -> "Driver":
        tree = load_tree(file, "driver")
        with unpacking(file, "driver"):
            tree = migrated(tree)
            parts: dict[str, Any] = {
                "policy": _read_policy(tree["policy"]),
                "specialists": {name: _read_policy(own) for name, own in tree["specialists"].items()},
                "interface": overlay(Interface(), tree["interface"]),
                "env_arguments": _env_arguments(tree["env"], tree["env_arguments"]),
                "training": dict(tree["training"]),
                "maps": tuple(TrackMap(**track) for track in tree["maps"]),
                "car_spec": overlay(CarSpec(), tree["car_spec"]),
            }
            plain = {key: value for key, value in tree.items() if key not in parts}
            driver = overlay(cls(**parts), plain | {"name": name})  # which checks their types
            _check_specialists(driver)
        # Every use of a driver imports its own observation terms. Its rewards and endings served training alone.
        require_consent(f"The driver {name}", requests_in({"observation": driver.interface.observation}))
        return _track_driver(driver, name) if is_track_driver(file, name) else driver


def _track_driver(champion: Driver, track: str) -> Driver:
    """Its specialist for this stock track, as a driver that carries that map and does not see other cars."""
    return replace(
        champion,
        policy=champion.specialists[track],
        interface=solo_interface(champion.interface),
        tracks=(track,),
        maps=tuple(own for own in shipped_maps() if own.name == track),
        torcs=(STOCK,) if track in OTHER_CIRCUITS else champion.torcs,
        track_limit=champion.specialist_limit,
        stages=USUAL_STAGES,
        specialists={},
        training={"reward_scale": champion.training["reward_scale"]},
    )


def _read_policy(tree: dict[str, Any]) -> Policy:
    policy = policy_from_tree(tree)
    if tree.get("kind", "network") == "network":  # trying any other would run its owner's code
        actions, _ = policy.act(np.zeros((1, policy.shapes.inputs), np.float32))
        if not np.isfinite(actions).all():
            raise ValueError("its weights are not finite")
    return policy


def _check_specialists(driver: Driver) -> None:
    for name, specialist in driver.specialists.items():
        if not (isinstance(driver.policy, NetworkPolicy) and is_like(specialist, solo_of(driver.policy))):
            raise ValueError(f"its specialist for {name} is another kind of network than its general one")


def _env_arguments(env: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Only those that training writes. Others would let a file tell an environment what to open or load."""
    if env.startswith("sim_bridge/"):
        arguments = upgraded_env_arguments(env, arguments)
        share_out(arguments, Simulation(), Interface(), Episode())
    elif set(arguments) - {"frame_skip"}:
        raise ValueError(f"it gives its environment the arguments {', '.join(arguments)}")
    return arguments


def load(source: str | Path, *, trust: bool = False) -> Driver:
    """A run folder's best driver, a driver folder or file, or a shipped driver by name. With `trust`, it may
    import the code that its file names."""
    with trusting(trust):
        return Driver.read(*find_driver(source))


def find_driver(source: str | Path) -> tuple[Path, str]:
    """Its file and its name."""
    path, name = Path(source).expanduser(), str(source).lower()
    is_program = name in ("scripted", "human") or name.startswith(("robot:", "client:")) or name.endswith(".py")
    if is_program and not path.is_dir():
        raise RacerError(
            f"{source} is a program, not a trained network, so it can only race. Name a run folder, a driver folder "
            "or a shipped driver."
        )
    for file in (path, *(path / within / DRIVER_FILE for within in ("", BEST_FOLDER, f"{SOLO_FOLDER}/{BEST_FOLDER}"))):
        if file.is_file():
            named = path if path.is_dir() else file.resolve().parent
            folders = [part for part in named.resolve().parts if part != BEST_FOLDER]
            # Bytes that the locale could not read are taken for UTF-8, so that the name can be shown and drawn.
            return file, folders[-1].encode(errors="surrogateescape").decode(errors="replace")
    if name in shipped_names():
        return shipped_file(name), name
    if (path / "config.toml").is_file():
        raise RacerError(
            f"The run {path} has no driver yet. Wait for its first trial, or continue it with `racer train --resume`."
        )
    if path.is_dir():
        raise RacerError(f"{path} holds no {DRIVER_FILE}. Name a run folder or a driver folder.")
    if len(path.parts) > 1:
        raise RacerError(f"Unknown driver {str(source)!r}. There is no such file or folder.")
    raise unknown(
        "driver", str(source), [*shipped_names(), "scripted"], "A run folder, FILE.py or robot:NAME works too."
    )
