"""Builds a Config from its layers: the tuning for where it runs, the preset, and the user's values."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from racer.config.presets import ELSEWHERE, OVER_UDP, PRESETS, SENSORS_ONLY, TORCS, Preset
from racer.config.schema import Config
from racer.policies.network import TrainedPolicy
from racer.racing.driver import Driver, load
from sim_bridge.errors import RacerError, unknown
from sim_bridge.settings import Values, merged, overlay


def _table(values: Values, name: str) -> Values:
    return values[name] if isinstance(values.get(name), Mapping) else {}


def _trained_policy(driver: Driver) -> TrainedPolicy:
    if not isinstance(driver.policy, TrainedPolicy):
        raise RacerError(
            f"{driver.name} has no weights to start from. Clone it with `racer imitate`, and use the clone."
        )
    return driver.policy


def _network_of(driver: Driver) -> Values:
    """What a saved driver's weights were made for, whatever the preset's defaults are."""
    network = _trained_policy(driver).network_settings()
    interface = {name: value for name, value in asdict(driver.interface).items() if name != "control_period"}
    return {"net": network, "interface": interface}


def _races_of(driver: Driver, values: Values) -> Values:
    """The rest of what polish takes from its driver."""
    if driver.env:
        raise RacerError(f"{driver.name} was trained on {driver.env}, so it has no lap to polish.")
    if driver.setup and not _table(values, "sim").get("setup"):
        raise RacerError(f"{driver.name} was trained with a car set-up. Name that file again with --setup.")
    policy = _trained_policy(driver)
    return {
        "sim": {"track": driver.tracks, "car": driver.car, "fuel": driver.fuel},
        "interface": {"control_period": driver.interface.control_period},
        "episode": {"track_limit": driver.track_limit},
        "learner": {"algorithm": policy.head, "actors": policy.members("actor")},
    }


def _torcs_layers(preset: Preset, driver: Driver | None, values: Values) -> list[Values]:
    asked = merged(preset.torcs, values)
    sim, interface = _table(asked, "sim"), _table(asked, "interface")
    over_udp = (
        sim.get("connect")
        or sim.get("opponents")
        or sim.get("transport") == "udp"
        or "camera" in str(interface.get("observation"))
    )
    layers = [TORCS, preset.recipe]
    if sim.get("connect"):
        layers.append(SENSORS_ONLY)
    if driver and not driver.env:
        layers.append(_network_of(driver))
    own, udp = [preset.method, preset.torcs], [OVER_UDP] if over_udp else []
    # A preset that is itself over UDP keeps its own tuning.
    return layers + (udp + own if "sim" in preset.torcs else own + udp)


def build_config(preset: str = "fast", values: Values | None = None) -> Config:
    """The preset, fitted to where it will run, under the user's own values."""
    if preset.lower() not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    chosen, values = PRESETS[preset.lower()], merged(values or {})
    source = values.get("start_from")
    driver = load(source) if source and isinstance(source, str | Path) else None
    env = values.get("env", chosen.torcs.get("env", ""))
    if env and not str(env).startswith("sim_bridge/"):
        layers = [ELSEWHERE, chosen.method, chosen.elsewhere]
    else:
        layers = _torcs_layers(chosen, driver, values)
    if driver:
        # The normaliser, or its absence, belongs to the weights, whatever the preset's default is.
        layers.append({"net": {"input_clip": _trained_policy(driver).network_settings()["input_clip"]}})
        if chosen is PRESETS["polish"]:
            layers.append(_races_of(driver, values))
    return overlay(Config(), merged(*layers, values, {"preset": preset.lower()}))
