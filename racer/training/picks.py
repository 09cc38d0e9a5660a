"""What the racing presets pick for a run: its robots, its tracks and versions of TORCS, and the tuning for its car."""

from typing import NamedTuple

from racer.config.presets import Preset
from racer.config.racing_recipes import (
    TRAINING_TRACKS,
    TRIAL_TRACKS,
    robots_in,
    tracks_on,
    tuning_for,
    versions_with,
)
from sim_bridge.engines.simulation import Simulation
from sim_bridge.settings import Values, merged, overlay, table_of
from sim_bridge.torcs.catalog import find_track
from sim_bridge.torcs.install import has_engine


class Picks(NamedTuple):
    for_the_car: Values  # a starting driver's own settings outrank these
    for_the_races: Values


def _tracks(sim: Simulation, chosen: Values, own_tracks: bool) -> Values:
    torcs = sim.torcs if "torcs" in chosen else versions_with(sim.car)
    track = sim.track if own_tracks else tracks_on(torcs, TRAINING_TRACKS)
    learned = {find_track(name, torcs[0]).name for name in track}
    trial_tracks = [name for name in tracks_on(torcs[:1], TRIAL_TRACKS) if name not in learned]
    return {"sim": {"track": track, "torcs": torcs}, "loop": {"trial_tracks": trial_tracks}}


def picks_of(preset: Preset, inherited: Values, values: Values) -> Picks:
    if not (preset.picks_robots and has_engine()):
        return Picks({}, {})
    given = table_of(values, "sim")
    chosen = merged(table_of(inherited, "sim"), given)
    named: Values = {name: chosen[name] for name in ("car", "torcs", "track", "opponents") if name in chosen}
    sim = overlay(Simulation(), named, "sim.")
    opponents = sim.opponents if "opponents" in named else robots_in(sim.car, sim.torcs[0])
    races = {"sim": {"opponents": opponents, "grid": len(opponents) + 1}}
    if not preset.picks_tracks:
        return Picks({}, races)
    return Picks(tuning_for(sim.car, sim.torcs[0]), merged(races, _tracks(sim, chosen, "track" in given)))
