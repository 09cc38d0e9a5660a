"""A saved driver: everything needed to drive any SCR server, in one file."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from racer.policies.network import NetworkPolicy, from_tree
from racer.storage import load_tree, save_tree, unpacking
from sim_bridge.engines.simulation import Simulation
from sim_bridge.errors import RacerError, unknown
from sim_bridge.settings import overlay, share_out
from sim_bridge.task.car import CarSpec
from sim_bridge.task.episode import Episode
from sim_bridge.task.interface import Interface
from sim_bridge.task.track_map import TrackMap

DRIVER_FILE = "driver.safetensors"
BEST_FOLDER = "best"


@dataclass(frozen=True, eq=False)
class Driver:
    policy: NetworkPolicy
    interface: Interface = field(default_factory=Interface)
    tracks: tuple[str, ...] = ("g-track-1",)  # where it was trained
    maps: tuple[TrackMap, ...] = ()  # of those, if it observes a map
    car: str = "car1-trb1"
    car_spec: CarSpec = field(default_factory=CarSpec)
    fuel: float = 0.0  # 0 is a full tank
    setup: str = ""  # the text of its car set-up file
    track_limit: float = 1.0  # the |trackPos| that it has learned to stay within
    env: str = ""  # a Gymnasium id, if it is no racing driver
    env_arguments: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)  # preset, seed, steps, seconds, reward_scale, score
    name: str = "driver"

    def save(self, folder: str | Path) -> None:
        tree = asdict(self)
        del tree["name"]
        save_tree(Path(folder).expanduser() / DRIVER_FILE, "driver", tree)

    @classmethod
    def read(cls, file: Path, name: str) -> "Driver":
        tree = load_tree(file, "driver")
        with unpacking(file, "driver"):
            policy = from_tree(tree["policy"])
            if not np.isfinite(policy.actions(np.zeros((1, policy.shapes.inputs), np.float32))).all():
                raise ValueError("its weights are not finite")
            parts: dict[str, Any] = {
                "policy": policy,
                "interface": overlay(Interface(), tree["interface"]),
                "env_arguments": _env_arguments(tree["env"], tree["env_arguments"]),
                "training": dict(tree["training"]),
                "maps": tuple(TrackMap(**track) for track in tree["maps"]),
                "car_spec": overlay(CarSpec(), tree["car_spec"]),
            }
            plain = {key: value for key, value in tree.items() if key not in parts}
            return overlay(cls(**parts), plain | {"name": name})  # which checks their types


def _env_arguments(env: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Only those that training writes. Others would let a file tell an environment what to open or load."""
    if env.startswith("sim_bridge/"):
        share_out(arguments, Simulation(), Interface(), Episode())
    elif set(arguments) - {"frame_skip"}:
        raise ValueError(f"it gives its environment the arguments {', '.join(arguments)}")
    return arguments


def shipped_folder() -> Path:
    package = Path(__file__).parents[1]
    return package / "models" if (package / "models").is_dir() else package.parent / "models"


def shipped_names() -> list[str]:
    return sorted(file.parent.name for file in shipped_folder().glob(f"*/{DRIVER_FILE}"))


def load(source: str | Path) -> Driver:
    """A run folder's best driver, a driver folder or file, or a shipped driver by name."""
    path = Path(source).expanduser()
    for file in (path, path / DRIVER_FILE, path / BEST_FOLDER / DRIVER_FILE):
        if file.is_file():
            folders = [part for part in file.resolve().parent.parts if part != BEST_FOLDER]
            # Bytes that the locale could not read are taken for UTF-8, so that the name can be shown and drawn.
            return Driver.read(file, folders[-1].encode(errors="surrogateescape").decode(errors="replace"))
    if (name := str(source).lower()) in shipped_names():
        return Driver.read(shipped_folder() / name / DRIVER_FILE, name)
    if name == "scripted" or name.startswith("robot:"):
        raise RacerError(
            f"{source} is a program, not a trained network, so it can only race. Name a run folder, a driver folder "
            "or a shipped driver."
        )
    if (path / "config.toml").is_file():
        raise RacerError(
            f"The run {path} has no driver yet. Wait for its first trial, or continue it with `racer train --resume`."
        )
    if path.is_dir():
        raise RacerError(f"{path} holds no {DRIVER_FILE}. Name a run folder or a driver folder.")
    raise unknown(
        "driver", str(source), [*shipped_names(), "scripted"], "A run folder, a driver folder or robot:NAME works too."
    )
