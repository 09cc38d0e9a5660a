"""Which settings have no effect, given the choices that a config makes."""

from collections.abc import Iterable, Iterator
from dataclasses import fields

from racer.config.schema import STOP_ENV, Config
from sim_bridge.scr.camera import CarCamera
from sim_bridge.task.driving.abilities import has_picture, observation_needs

Rule = tuple[str, list[str]]  # who ignores them, and the settings or whole tables

_EVERY_NOISE = ["hold", "spread", "spread_by", "decay", "final", "decay_share"]
_USED_BY_NOISE = {
    "ou": ["sigma", "theta", "mean", *_EVERY_NOISE],
    "gaussian": ["sigma", *_EVERY_NOISE],
    "pink": ["sigma", *_EVERY_NOISE],
    "red": ["sigma", *_EVERY_NOISE],
    "epsilon": ["epsilon", *_EVERY_NOISE],
    "none": [],
}
_OF_A_RACE = ["learner.crash_setback", "loop.trial_laps", "loop.trial_variants"]
_OF_REPLAY = ["replay", "noise.warm_up", "loop.updates_per_step", "loop.learning_starts"]
_OF_THE_ENCODER = ["learner.encoder_rate", "net.filters", "net.kernels", "net.strides", "net.code_size"]
_OF_A_CRITIC = ["learner.gamma", "learner.reward_scale", "learner.rate", "net.critic", "net.critic_hidden"]
_OF_A_REWARD = ["episode.reward", "episode.reward_terms", "episode.margin"]
_OF_TRAINING_STARTS = ["episode.random_starts", "episode.retries", "episode.time_limit"]


def _all_but(config: Config, table: str, used: list[str]) -> list[str]:
    return [f"{table}.{setting.name}" for setting in fields(getattr(config, table)) if setting.name not in used]


def _by_the_task(config: Config) -> Iterator[Rule]:
    episode = config.episode
    if not config.in_torcs:
        yield f"The environment {config.env}", ["interface", "episode", "learner.smoothness", *_OF_A_RACE]
        return
    if config.env:
        yield f"The environment {config.env}", _OF_A_RACE
    if config.env == STOP_ENV:
        yield "The goal task, which has its own reward,", ["episode.reward"]
    weights = episode.reward_terms if config.env == STOP_ENV else episode.weights
    if episode.margin and not (weights.get("margin") or episode.has_own_terms):
        yield "A reward without the term margin", ["episode.margin"]
    if "margin" not in episode.weights:
        yield "With episode.margin at 0, the reward", ["episode.reward_terms.margin"]
    if not has_picture(config.interface.observation):
        yield "An observation without a picture", _OF_THE_ENCODER
    if "camera" not in observation_needs(config.interface.observation) and not episode.has_own_terms:
        yield "An observation without the camera", [f"interface.camera_{own.name}" for own in fields(CarCamera)]
    if config.interface.actions == "discrete":
        yield "A policy with discrete actions", ["learner.smoothness", "learner.initial_spread"]


def _by_the_loop(config: Config) -> Iterator[Rule]:
    loop = f"The loop {config.loop.kind}"
    if config.loop.kind == "polish":
        learning = _all_but(config, "learner", ["algorithm", "actors", "critics"])
        yield loop, [*learning, *_OF_REPLAY, *_OF_A_REWARD, *_OF_TRAINING_STARTS]
        yield loop, ["noise", "loop.round_steps", "loop.trial_every"]
    if config.loop.kind != "cem-rl":
        yield loop, ["loop.population", "loop.population_spread"]
    else:
        yield loop, ["learner.averaging"]
    if config.loop.kind != "dyna":
        yield loop, ["loop.imagined_share", "loop.imagined_steps"]
    else:
        yield loop, ["learner.crash_setback"]


def _by_the_learner(config: Config) -> Iterator[Rule]:
    replay, kind = config.replay, config.noise.kind
    if config.learner.on_policy:
        yield f"The algorithm {config.learner.algorithm}", _OF_REPLAY
    if config.learner.algorithm == "dagger":
        yield "The algorithm dagger", [*_OF_A_CRITIC, *_OF_A_REWARD, "noise.warm_up"]
    if not replay.priority:
        yield "Replay without priority", ["replay.importance"]
    else:
        yield "Replay with priority", ["replay.recent"]
    if replay.hindsight != "future":
        yield f"The hindsight {replay.hindsight}", ["replay.hindsight_goals"]
    yield f"The noise {kind}", _all_but(config, "noise", ["kind", "warm_up", *_USED_BY_NOISE[kind]])
    if not config.racecraft:
        yield "A run without racecraft", ["loop.careless_cars"]
    if not config.specialists:
        yield "A run without specialists", ["specialist_steps"]
    if config.loop.trial_tracks:
        yield "A run with loop.trial_tracks", ["loop.trial_variants"]
    if config.start_from:
        yield "A run with start_from", ["noise.warm_up"]


def ignored_among(names: Iterable[str], config: Config) -> list[str]:
    """Sentences that name those of these dotted settings that have no effect. It imports the user's own terms."""
    left, sentences = list(names), []
    for who, ignored in (*_by_the_loop(config), *_by_the_task(config), *_by_the_learner(config)):
        if found := [name for name in left if any(f"{name}.".startswith(f"{each}.") for each in ignored)]:
            sentences.append(f"{who} ignores {', '.join(found)}.")
            left = [name for name in left if name not in found]
    return sentences
