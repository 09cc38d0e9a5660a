"""Builds a Config from its layers: the tuning for where it runs, the preset, the driver that it starts from, and the
user's values."""

import logging
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from racer.config.conflicts import config_from
from racer.config.ignored import ignored_among
from racer.config.learners import Td3Settings, without_foreign
from racer.config.phases import RACECRAFT_TERMS, tracks_for, why_no_racecraft
from racer.config.presets import ELSEWHERE, OVER_UDP, PRESETS, SENSORS_ONLY, TORCS, WITH_ROBOTS, Preset
from racer.config.racing_recipes import SPECIALIST
from racer.config.schema import Config, is_in_torcs
from racer.drivers.driver import load
from racer.training.heritage import trains_a_specialist
from racer.training.opponents import is_a_robot, opponent_texts
from racer.training.picks import picks_of
from racer.training.starting_driver import overrides, settings_from
from racer.training.teaching import settings_from_teacher
from sim_bridge.engines.factory import MOST_ENGINES
from sim_bridge.engines.simulation import Simulation
from sim_bridge.errors import RacerError, unknown
from sim_bridge.settings import Values, flattened, merged, overlay, table_of

log = logging.getLogger("racer")
WITH_SKETCHES: Values = {"episode": {"sketch_share": 0.2}}  # or a driver would forget how to find its own map


class Built(NamedTuple):
    config: Config
    remarks: list[str]  # on the user's values: those that have no effect, and those that override the driver's


def _preset_named(name: str) -> Preset:
    if name.lower() not in PRESETS:
        raise unknown("preset", name, PRESETS)
    return PRESETS[name.lower()]


def _for_the_transport(values: Values) -> Values:
    sim = overlay(Simulation(), table_of(values, "sim"), "sim.")
    if sim.over_udp:
        return OVER_UDP
    return WITH_ROBOTS if any(map(is_a_robot, sim.opponents)) else {}


def _torcs_layers(preset: Preset, inherited: Values, values: Values) -> Values:
    general = merged(TORCS, preset.recipe, SENSORS_ONLY if table_of(values, "sim").get("connect") else {})
    picks = picks_of(preset, inherited, values)
    own = merged(preset.method, preset.torcs, picks.for_the_car, inherited, picks.for_the_races)
    observed = merged(general, own)["interface"]["observation"]
    further = [name for name in preset.further_terms if name not in observed]
    if inherited.get("racecraft") == 0:  # the driver has eyes of its own
        further = [name for name in further if name not in RACECRAFT_TERMS]
    own = merged(own, {"interface": {"observation": [*observed, *further]}})
    if preset.picks_robots:  # it is tuned for them already
        return merged(general, own)
    transport = _for_the_transport(merged(general, own, values))
    if table_of(preset.torcs, "sim").get("transport") == "udp":  # and this one for UDP
        return merged(general, transport, own)
    return merged(general, own, transport)


def algorithm_of(preset: str, values: Values) -> Any:
    return table_of(merged(_preset_named(preset).method, values), "learner").get("algorithm", Td3Settings.algorithm)


def _chosen_by_the_user(values: Values, beneath: Values, config: Config) -> list[str]:
    """Dotted names. A whole table is a copy of a run's config.toml, in which only the changes are choices."""
    given, usual = flattened(values), flattened(merged(asdict(Config()), beneath))
    tables = {name: table for name, table in asdict(config).items() if isinstance(table, dict)}
    copied = {name for name, table in tables.items() if table.keys() <= table_of(values, name).keys()}
    if copied == tables.keys():  # and then so are the settings above the tables
        copied |= values.keys()
    return [name for name in given if name.partition(".")[0] not in copied or given[name] != usual.get(name)]


def _fitted(beneath: Values, values: Values) -> Values:
    """Fits a racing preset's cars to the user's races. Where racecraft cannot work, one network learns everything."""
    plain = config_from(merged(beneath, values, {"racecraft": 0}), import_own=True)
    fitted: Values = {"racecraft": 0} if why_no_racecraft(plain, import_own=True) else {}
    per_race, tracks = plain.sim.cars_per_race, plain.sim.track_count
    has_phases = merged(beneath, fitted, values)["racecraft"]  # of which the first has a car to a race
    races = max(plain.loop.cars // per_race, math.ceil(tracks / per_race) if has_phases else tracks)
    if plain.sim.opponents and not has_phases and races > MOST_ENGINES:
        races, fitted = MOST_ENGINES, merged(fitted, {"sim": {"track": tracks_for(MOST_ENGINES, plain.sim)}})
    loop = {"cars": races * per_race, "careless_cars": min(plain.loop.careless_cars, per_race - 1)}
    alone = {"episode": {"race_seconds": 0}} if per_race == 1 and not plain.sim.opponents else {}
    return merged(beneath, fitted, alone, {"loop": loop})


def _layered(preset: str, inherited: Values, values: Values, in_torcs: bool) -> tuple[Values, Config]:
    """All that lies beneath the user's values, and the whole."""
    chosen = _preset_named(preset)
    if in_torcs:
        beneath = _torcs_layers(chosen, inherited, values)
    else:
        beneath = merged(ELSEWHERE, chosen.method, chosen.elsewhere, inherited)
    # The tunings are shared among algorithms, and each takes its own part.
    learner = without_foreign(algorithm_of(preset, merged(inherited, values)), beneath["learner"])
    beneath = {**beneath, "learner": learner}
    if in_torcs and chosen.picks_robots:
        beneath = _fitted(beneath, values)
    return beneath, config_from(merged(beneath, values, {"preset": preset.lower()}), import_own=True)


def build_with_remarks(preset: str, values: Values) -> Built:
    """The values are the user's own, or have their consent: the terms that they name are imported."""
    chosen, values = _preset_named(preset), merged(values)
    if "opponents" in (sim := table_of(values, "sim")):
        values["sim"] = {**sim, "opponents": opponent_texts(sim["opponents"])}
    source = values.get("start_from")
    driver = load(source) if source and isinstance(source, str | Path) else None
    in_torcs = is_in_torcs(str(values.get("env", chosen.torcs.get("env", ""))))
    with_racecraft = bool(values.get("racecraft", chosen.torcs.get("racecraft")))
    inherited = settings_from(driver, values, in_torcs, chosen is PRESETS["polish"], with_racecraft) if driver else {}
    taught = in_torcs and algorithm_of(preset, values) == "dagger"
    by_teacher = settings_from_teacher(merged(inherited, values)) if taught else {}
    beneath, config = _layered(preset, merged(by_teacher, inherited), values, in_torcs)
    if driver and driver.goes_anywhere and config.racing and not config.episode.sketch_share:
        tuning = WITH_SKETCHES
        if trains_a_specialist(config, driver):
            tuning = merged(SPECIALIST, {"learner": chosen.method.get("learner", {})})  # a tuning yields to the method
            inherited = merged(inherited, {"episode": {"track_limit": driver.specialist_limit}})
        beneath, config = _layered(preset, merged(tuning, by_teacher, inherited), values, in_torcs)
    if config.specialists and driver and not (driver.goes_anywhere or config.episode.sketch_share):
        raise RacerError(f"specialists need a driver that goes anywhere, such as champion, and {driver.name} does not.")
    remarks = overrides(driver, inherited, values, config) if driver else []
    return Built(config, remarks + ignored_among(_chosen_by_the_user(values, beneath, config), config))


def build_config(preset: str = "fast", values: Values | None = None) -> Config:
    """The preset, fitted to where it will run, under the user's own values."""
    config, remarks = build_with_remarks(preset, values or {})
    for remark in remarks:
        log.warning("%s", remark)
    return config
