"""Builds a Config from its layers: the tuning for where it runs, the preset, and the user's values."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from racer.config.presets import ELSEWHERE, OVER_UDP, PRESETS, SENSORS_ONLY, TORCS, WITH_ROBOTS, Preset
from racer.config.schema import Config
from racer.drivers.driver import Driver, load
from racer.policies.network import TrainedPolicy
from sim_bridge.errors import RacerError, unknown
from sim_bridge.settings import Values, merged, overlay
from sim_bridge.torcs.catalog import names_a_robot
from sim_bridge.torcs.install import has_engine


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


def _company(sim: Values) -> Values:
    """What the opponents call for in a batch: saved drivers need one, and robots a TORCS for each race."""
    opponents = sim.get("opponents", ())
    if not (isinstance(opponents, list | tuple) and opponents and has_engine()):
        return {}
    are_robots = [names_a_robot(str(name)) for name in opponents]
    return merged({} if all(are_robots) else {"sim": {"transport": "batch"}}, WITH_ROBOTS if any(are_robots) else {})


def _torcs_layers(preset: Preset, driver: Driver | None, values: Values) -> list[Values]:
    asked = merged(preset.torcs, values)
    sim, interface = _table(asked, "sim"), _table(asked, "interface")
    races = _company(sim)
    in_batch = merged(_table(races, "sim"), sim).get("transport") == "batch" or sim.get("cars_per_race", 1) != 1
    over_udp = (
        sim.get("connect")
        or (sim.get("opponents") and not in_batch)
        or sim.get("transport") == "udp"
        or "camera" in str(interface.get("observation"))
    )
    layers = [TORCS, preset.recipe]
    if sim.get("connect"):
        layers.append(SENSORS_ONLY)
    own, udp = [preset.method, preset.torcs], [OVER_UDP] if over_udp else [races]
    if driver and not driver.env:
        saved = _network_of(driver)
        layers.append(saved)
        own.append({"net": saved["net"]})  # the weights fix it, whatever the preset's is
    observed = merged(*layers)["interface"]["observation"]
    further = [name for name in preset.further_terms if name not in observed]
    layers.append({"interface": {"observation": [*observed, *further]}})
    # A preset that is itself over UDP keeps its own tuning.
    itself_over_udp = _table(preset.torcs, "sim").get("transport") == "udp"
    return layers + (udp + own if itself_over_udp else own + udp)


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
