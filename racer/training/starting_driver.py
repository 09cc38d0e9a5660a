"""The settings that a run takes from the driver that it starts from."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from racer.config.schema import Config, is_in_torcs
from racer.drivers.driver import LIMITS, Driver
from racer.policies.network import TrainedPolicy
from racer.training.heritage import keeps_other_networks, solo_interface_of, trains_a_specialist
from sim_bridge.errors import RacerError
from sim_bridge.settings import Values, flattened, merged
from sim_bridge.task.driving.abilities import sees_opponents

MOST_SHOWN = 80  # letters of a value


def _trained_policy(driver: Driver) -> TrainedPolicy:
    if not isinstance(driver.policy, TrainedPolicy):
        raise RacerError(
            f"{driver.name} has no weights to start from. Clone it with `racer imitate`, and use the clone."
        )
    return driver.policy


def _keeps_its_car(driver: Driver, given: Mapping[str, Any]) -> bool:
    car = str(given.get("sim.car", driver.car))
    return driver.drives(car)


def _car_of(driver: Driver, given: Mapping[str, Any]) -> Values:
    """Its set-up and fuel suit no other car, and a remote server sets them itself."""
    fitting = _keeps_its_car(driver, given) and not given.get("sim.connect")
    torcs = driver.torcs[:1] if given.get("sim.connect") else driver.torcs
    return {"car": driver.car, "torcs": torcs} | ({"setup": driver.setup, "fuel": driver.fuel} if fitting else {})


def _interface_of(driver: Driver, given: Mapping[str, Any], with_racecraft: bool) -> Values:
    """Its control period is that of a whole action, however many frames that skips."""
    skip = given.get("net.frame_skip", 1)
    frames = skip if isinstance(skip, int) and skip > 0 else 1
    interface = driver.interface if with_racecraft else solo_interface_of(driver)
    return asdict(interface) | {"control_period": interface.control_period / frames}


def settings_from(driver: Driver, values: Values, in_torcs: bool, polishing: bool, with_racecraft: bool) -> Values:
    """They outrank the preset, and the user's `values` outrank them."""
    policy, given = _trained_policy(driver), flattened(values)
    if polishing and driver.env:
        raise RacerError(f"{driver.name} was trained on {driver.env}, so it has no lap to polish.")
    settings: Values = {"net": policy.network_settings()}
    if not (in_torcs and is_in_torcs(driver.env)):
        return merged(settings, {"net": {"frame_skip": driver.env_arguments.get("frame_skip", 1)}})
    race = {
        "sim": _car_of(driver, given),
        "interface": _interface_of(driver, given, with_racecraft),
        "episode": {name: getattr(driver, name) for name in LIMITS},
    }
    if not driver.has_racecraft and sees_opponents(driver.interface.observation):
        race = merged(race, {"racecraft": 0})  # its one network has learned the traffic too
    own_tracks = driver.tracks[:1] if driver.goes_anywhere else driver.tracks
    tracks = {"sim": {"track": own_tracks}} if polishing or len(driver.tracks) == 1 else {}
    learner = {"learner": {"algorithm": policy.head, "actors": policy.members("actor")}} if polishing else {}
    return merged(settings, race, tracks, learner)


def _shown(name: str, value: Any) -> str:
    if name == "sim.setup":
        return "own" if value else "stock set-up"
    text = (
        " ".join(map(str, value)) if isinstance(value, list) else value if isinstance(value, str) else json.dumps(value)
    )
    return text if len(text) <= MOST_SHOWN else f"{text[:MOST_SHOWN]}..."


def overrides(driver: Driver, inherited: Values, values: Values, config: Config) -> list[str]:
    """A sentence for each of the driver's settings that the user's values have changed."""
    its, given, now = flattened(inherited), flattened(values), flattened(asdict(config))
    changed = [name for name in its if name in given and now[name] != its[name]]
    if _keeps_its_car(driver, given):
        changed = [name for name in changed if name != "sim.car"]  # another spelling
    sentences = []
    if (
        driver.goes_anywhere
        and config.racing
        and not (config.episode.sketch_share or trains_a_specialist(config, driver))
    ):
        sentences.append(
            f"With episode.sketch_share at 0, the new driver will not find its own map, as {driver.name} does."
        )
    if (driver.has_racecraft or driver.specialists) and not keeps_other_networks(config, driver):
        sentences.append(
            f"The new driver has another car or interface, so it starts without {driver.name}'s racecraft and "
            "specialists."
        )
    for name in changed:
        new = (now[name] or "the stock set-up") if name == "sim.setup" else _shown(name, now[name])
        sentences.append(f"{name} is {new}, in place of {driver.name}'s {_shown(name, its[name])}.")
    if changed and trains_a_specialist(config, driver):
        track = config.sim.track[0]
        sentences.append(f"That holds only for the specialist for {track}. The other networks stay as they are.")
    left = [name for name in ("setup", "fuel") if getattr(driver, name) and f"sim.{name}" not in its | given]
    if left and "sim.car" in its:
        reason = "a remote server sets that" if config.sim.connect else f"the car is not {driver.car}"
        sentences.append(f"The run goes without {driver.name}'s {' and '.join(left)}, because {reason}.")
    return sentences
