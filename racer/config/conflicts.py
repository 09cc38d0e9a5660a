"""Makes a Config from values, and refuses combinations that make no sense."""

from collections.abc import Iterator

from racer.config.learners import Td3Settings
from racer.config.loops import LEAST_POLISH_CARS
from racer.config.phases import why_no_racecraft
from racer.config.schema import Config
from sim_bridge.engines.simulation import Simulation
from sim_bridge.errors import RacerError
from sim_bridge.settings import Values, overlay
from sim_bridge.task.driving.abilities import has_picture, why_not_mirrored


def config_from(values: Values, base: Config | None = None, *, import_own: bool = False) -> Config:
    """With `import_own`, which needs consent, the user's own terms are asked what they declare."""
    config = overlay(base or Config(), values)
    for reason in _conflicts(config, import_own):
        raise RacerError(reason)
    return config


def _conflicts(config: Config, import_own: bool) -> Iterator[str]:
    if not config.in_torcs and config.sim != Simulation():
        yield "env replaces TORCS, so track, car and the other TORCS settings cannot go with it."
    if config.sim.connect and (config.ray or config.collectors > 1):
        yield "A remote server has room for one car, so connect cannot go with ray or several collectors."
    if not len(config.net.filters) == len(config.net.kernels) == len(config.net.strides):
        yield "net.filters, net.kernels and net.strides need one number for each convolution. Make them equally long."
    if config.learner.algorithm == "dagger":
        yield from _dagger(config)
    if config.learner.algorithm == "dqn":
        yield from _dqn(config)
    if config.learner.algorithm == "ppo":
        yield from _ppo(config)
    if config.loop.kind != "plain" and config.learner.algorithm != "td3":
        yield f"{config.loop.kind} is built on td3: set learner.algorithm to it."
    if config.loop.kind == "cem-rl":
        yield from _cem_rl(config)
    if config.loop.kind == "dyna":
        yield from _dyna(config, import_own)
    if config.loop.kind == "polish":
        yield from _polish(config)
    if config.racecraft and (reason := why_no_racecraft(config, import_own)):
        yield f"This run cannot have racecraft. {reason} Set racecraft to 0."
    if config.racecraft and config.loop.careless_cars >= config.sim.cars_per_race:
        yield "A race needs a car that learns: make loop.careless_cars less than cars_per_race."
    if config.racecraft == 1 and not config.start_from:
        yield "With racecraft at 1 no solo network is trained. Name one with start_from, or lower racecraft."
    if config.specialists and not _may_have_specialists(config):
        yield "specialists need a driver that goes anywhere. Use the preset race-any-track, or leave them out."
    if config.loop.trial_tracks and (config.loop.kind != "plain" or not config.racing or config.sim.over_udp):
        yield "loop.trial_tracks needs a race in the batch transport, and the plain loop. Leave it out."
    yield from _replay(config, import_own)


def _may_have_specialists(config: Config) -> bool:
    """Whether a driver to start from goes anywhere shows only when it is opened."""
    goes_anywhere = bool(config.episode.sketch_share or config.start_from) and config.interface.needs_map
    built_in = config.learner.algorithm == "td3" and not (config.net.actor or config.net.critic)
    return config.racing and not config.sim.over_udp and goes_anywhere and built_in


def _dagger(config: Config) -> Iterator[str]:
    if not config.racing or config.sim.connect:
        yield "dagger's teacher drives by a map of the local engine, so env and connect cannot go with it."
    if config.interface.actions == "discrete":
        yield "dagger needs continuous actions: set interface.actions to pedal."
    if config.replay.priority:
        yield "dagger samples its labels evenly: set replay.priority to 0."


def _dqn(config: Config) -> Iterator[str]:
    if config.in_torcs and config.interface.actions != "discrete":
        yield "dqn needs interface.actions to be discrete."
    if config.noise.kind not in ("epsilon", "none"):
        yield "dqn has no continuous action to add noise to: set noise.kind to epsilon."


def _ppo(config: Config) -> Iterator[str]:
    if config.sim.connect:
        yield "ppo drives many cars at once, so it cannot go with connect."
    if config.noise.kind != "none":
        yield "ppo explores by sampling its policy: set noise.kind to none."
    if config.replay.priority or config.replay.hindsight != "none":
        yield "ppo keeps no replay buffer, so replay.priority and replay.hindsight cannot go with it."
    if config.net.norm == "batch":
        yield "Batch norm would change ppo's probabilities between acting and learning: use layer."


def _can_evolve(config: Config) -> bool:
    return isinstance(config.learner, Td3Settings) and config.learner.actors == 1 and config.net.norm != "batch"


def _cem_rl(config: Config) -> Iterator[str]:
    if config.sim.connect:
        yield "cem-rl drives many cars at once, so it cannot go with connect."
    if not _can_evolve(config):
        yield "cem-rl evolves one actor's weights: use one actor and no batch norm."
    if config.loop.cars % config.loop.population:
        yield "cem-rl shares the cars out evenly: make loop.cars a multiple of loop.population."


def _dyna(config: Config, import_own: bool) -> Iterator[str]:
    if config.n_step > 1 or config.replay.priority:
        yield "dyna models single steps, sampled evenly: set learner.n_step to 1 and replay.priority to 0."
    if config.in_torcs and has_picture(config.interface.observation, import_own):
        yield "dyna's model predicts numbers, not pictures: observe without a picture."


def _polish(config: Config) -> Iterator[str]:
    if not (config.racing and _can_evolve(config)):
        yield "polish takes a racing driver of td3 or ddpg, with one actor and no batch norm."
    if config.loop.cars < LEAST_POLISH_CARS * config.sim.track_count:
        yield f"polish races a variant in each car: make loop.cars at least {LEAST_POLISH_CARS} per track and TORCS."
    if config.sim.cars_per_race > 1:
        yield "polish gives each variant a race of its own: set cars_per_race to 1."
    if config.collectors > 1:
        yield "polish races one generation at a time: use one collector."


def _replay(config: Config, import_own: bool) -> Iterator[str]:
    replay, learner = config.replay, config.learner
    if replay.capacity < learner.batch_size and not learner.on_policy:
        yield "replay.capacity must be at least learner.batch_size."
    if replay.mirror and (learner.on_policy or not config.racing):
        yield "replay.mirror needs a race and a learner with replay. Switch it off."
    if replay.mirror and (reason := why_not_mirrored(config.interface, import_own)):
        yield f"replay.mirror cannot be used. {reason} Switch it off."
    if replay.hindsight != "none" and config.racing:
        yield "Hindsight needs goals: set env to a goal environment, such as sim_bridge/TorcsStop-v0."
    if replay.hindsight != "none" and (config.n_step > 1 or config.net.frame_stack > 1):
        yield "Hindsight relabels single steps: set learner.n_step and net.frame_stack to 1."
