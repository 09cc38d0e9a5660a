"""Tells a config.toml that was edited before a resume from a checkpoint that is damaged."""

import json
from dataclasses import asdict
from typing import Any

from racer.config.migrations import upgraded
from racer.config.schema import Config
from racer.storage import VERSIONS, Tree
from racer.training.run_folder import RunFolder
from sim_bridge.errors import RacerError
from sim_bridge.settings import flattened, nested

# These give the saved numbers their meaning, so they cannot change even where the shapes would still fit.
FIXED_SETTINGS = (
    "env",
    "interface.observation",
    "interface.actions",
    "net.hidden",
    "net.critic_hidden",
    "learner.quantiles",
    "net.filters",
    "net.kernels",
    "net.strides",
    "net.code_size",
    "interface.camera_size",
    "interface.camera_grey",
    "net.norm",
    "net.frame_stack",
    "learner.algorithm",
    "loop.kind",
    "loop.cars",
)
Edits = dict[str, tuple[Any, Any]]  # by setting: the checkpoint's value and the config's


def settings_of(config: Config) -> dict[str, Any]:
    """As a checkpoint keeps them."""
    return {"format": VERSIONS["config"], **flattened(asdict(config))}


def edits_since(checkpoint: Tree, config: Config) -> Edits:
    stored = nested(checkpoint.get("settings", {}))
    version = stored.pop("format", 2)  # a checkpoint of version 2 does not say
    saved, now = flattened(upgraded(stored, version)), settings_of(config)
    if not saved and checkpoint["collector"]:  # version 1 kept no settings, but has a noise value per car
        saved = {"loop.cars": len(checkpoint["collector"]["noise"]["values"])}
    return {name: (saved[name], now[name]) for name in now if name in saved and saved[name] != now[name]}


def refuse_edits(folder: RunFolder, edits: Edits) -> None:
    if edits:
        changes = ", ".join(f"{name} from {json.dumps(old)} to {json.dumps(new)}" for name, (old, new) in edits.items())
        raise RacerError(
            f"{folder.config_file} no longer fits the checkpoint: it has changed {changes}. Change that back, or start "
            f"a new run with --start-from {folder.path}."
        )
