"""Builds a Config from its layers: the tuning for where it runs, the preset, and the user's values."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np

from racer.config import Config
from racer.driving.driver import Driver, load
from racer.presets import ELSEWHERE, OVER_UDP, PRESETS, SENSORS_ONLY, TORCS
from sim_bridge.errors import RacerError, unknown
from sim_bridge.settings import Values, merged, overlay


def _table(values: Values, name: str) -> Values:
    return values[name] if isinstance(values.get(name), Mapping) else {}


def _settings_of(driver: Driver, values: Values) -> Values:
    """What a saved driver fixes: its races, its interface and its network."""
    if driver.env:
        raise RacerError(f"{driver.name} was trained on {driver.env}, so it has no lap to polish.")
    if driver.setup and not _table(values, "sim").get("setup"):
        raise RacerError(f"{driver.name} was trained with a car set-up. Name that file again with --setup.")
    policy = driver.policy
    widths = [policy.weights[f"actor.{index}.bias"].shape[-1] for index in range(policy.layers("actor") - 1)]
    return {
        "sim": {"track": driver.tracks, "car": driver.car, "fuel": driver.fuel},
        "interface": asdict(driver.interface),
        "episode": {"track_limit": driver.track_limit},
        "learner": {"algorithm": policy.head, "actors": len(policy.weights["actor.0.bias"])},
        "net": {
            "hidden": widths,
            "norm": "layer" if policy.layer_norm else "none",
            "frame_stack": policy.shapes.stack,
        },
    }


def build_config(preset: str = "fast", values: Values | None = None) -> Config:
    """The preset, fitted to where it will run, under the user's own values."""
    if preset.lower() not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    chosen, values = PRESETS[preset.lower()], merged(values or {})
    env = values.get("env", chosen.torcs.get("env", ""))
    if env and not str(env).startswith("sim_bridge/"):
        layers = [ELSEWHERE, chosen.method, chosen.elsewhere]
    else:
        asked = merged(chosen.torcs, values)
        sim, interface = _table(asked, "sim"), _table(asked, "interface")
        over_udp = (
            sim.get("connect")
            or sim.get("opponents")
            or sim.get("transport") == "udp"
            or "camera" in str(interface.get("observation"))
        )
        layers = [TORCS, chosen.method, chosen.torcs]
        if over_udp:  # a preset that is itself over UDP keeps its own tuning
            layers.insert(1 if "sim" in chosen.torcs else 3, OVER_UDP)
        if sim.get("connect"):
            layers.insert(1, SENSORS_ONLY)
    if values.get("start_from") and isinstance(values["start_from"], str | Path):
        driver = load(values["start_from"])
        # The normaliser, or its absence, belongs to the weights, whatever the preset's default is.
        layers.append({"net": {"input_clip": float(np.max(driver.policy.weights.get("inputs.clip", 0)))}})
        if chosen is PRESETS["polish"]:
            layers.append(_settings_of(driver, values))
    return overlay(Config(), merged(*layers, values, {"preset": preset.lower()}))
