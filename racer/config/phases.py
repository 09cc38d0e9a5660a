"""A run with racecraft has two phases. The solo network learns alone, and then the racecraft learns among other cars.
Each phase is an ordinary run, whose settings follow from those of the whole."""

from dataclasses import replace
from itertools import takewhile

import numpy as np

from racer.config.learners import Td3Settings
from racer.config.racing_recipes import TRAFFIC_TERMS
from racer.config.schema import LEAST_MINUTES, Config
from sim_bridge.engines.factory import MOST_ENGINES
from sim_bridge.engines.simulation import Simulation
from sim_bridge.task.driving.abilities import has_picture
from sim_bridge.task.driving.interface import Interface

RACECRAFT_TERMS = (*TRAFFIC_TERMS, "opponents")  # the racecraft sees these, and all terms after them
TRAFFIC_REWARDS = ("passing", "clean_passing", "threat", "tailgating", "closeness", "contact")
LEAST_GRID_STARTS = 0.5  # share of the races; the pack is never closer than after the start
# Beside another car there is less room to wander than on an empty road.
NOISE_FACTOR, SMOOTHNESS_FACTOR = 0.65, 4.0
LEAST_HORIZON = 3.3  # seconds that the critic looks ahead; a pass takes as long
CORRECTION_COST_FACTOR = 3.0  # the cost of saturation keeps the correction small where it gains little


def solo_interface(interface: Interface) -> Interface:
    """What the solo network has of a driver with racecraft."""
    return replace(
        interface, observation=tuple(takewhile(lambda name: name not in RACECRAFT_TERMS, interface.observation))
    )


def solo_phase(config: Config) -> Config:
    rewards = {name: weight for name, weight in config.episode.reward_terms.items() if name not in TRAFFIC_REWARDS}
    return replace(
        config,
        minutes=max(LEAST_MINUTES, config.minutes * (1 - config.racecraft)),
        steps=config.steps and max(1, round(config.steps * (1 - config.racecraft))),
        racecraft=0.0,
        specialists=(),
        sim=replace(config.sim, opponents=(), cars_per_race=1, grid=1),
        interface=solo_interface(config.interface),
        episode=replace(config.episode, reward_terms=rewards, ghosts=0, race_seconds=0.0),
        loop=replace(config.loop, careless_cars=0),
    )


def tracks_for(races: int, sim: Simulation) -> tuple[str, ...]:
    """An even choice, where there are more tracks than races."""
    chosen = np.linspace(0, len(sim.track), min(len(sim.track), races // len(sim.torcs)), endpoint=False)
    return tuple(sim.track[int(index)] for index in chosen)


def racecraft_phase(config: Config) -> Config:
    """Its budget is what the first leaves."""
    sim, learner = config.sim, config.learner
    assert isinstance(learner, Td3Settings)
    races = max(config.loop.cars // sim.cars_per_race, len(sim.torcs))
    if sim.opponents:
        races = min(races, MOST_ENGINES)
    return replace(
        config,
        sim=replace(sim, track=tracks_for(races, sim)),
        episode=replace(config.episode, random_starts=min(config.episode.random_starts, 1 - LEAST_GRID_STARTS)),
        learner=replace(
            learner,
            gamma=max(learner.gamma, round(1 - config.step_seconds / LEAST_HORIZON, 3)),
            smoothness=SMOOTHNESS_FACTOR * learner.smoothness,
            saturation_cost=min(1, CORRECTION_COST_FACTOR * learner.saturation_cost),
        ),
        noise=replace(config.noise, sigma=tuple(NOISE_FACTOR * sigma for sigma in config.noise.sigma)),
        loop=replace(config.loop, cars=races * sim.cars_per_race),
    )


def why_no_racecraft(config: Config, import_own: bool) -> str:
    """A sentence, or nothing if these settings can go with racecraft."""
    learner, net, terms = config.learner, config.net, config.interface.observation
    if not config.racing or config.sim.over_udp:
        return "It needs a race in the batch transport."
    if not (type(learner) is Td3Settings and learner.actors == 1 and config.loop.kind == "plain"):
        return "It needs td3 with one actor, in the plain loop."
    if net.actor or net.critic or net.norm == "batch" or net.input_clip or net.frame_stack > 1:
        return "It needs the built-in networks, without batch norm, net.input_clip or net.frame_stack."
    if config.interface.actions == "discrete" or has_picture(terms, import_own):
        return "It needs continuous actions, and an observation without a picture."
    if terms[-1] != "attention" or terms[0] in RACECRAFT_TERMS:
        return "It needs an observation that begins with the solo network's terms, and ends with attention."
    return ""
