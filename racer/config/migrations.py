"""Brings settings that an earlier release stored up to today's format, with the meaning that they had."""

from typing import Any

from racer.config.learners import without_foreign
from racer.config.schema import STOP_ENV
from sim_bridge.settings import Values, merged
from sim_bridge.torcs.catalog import names_a_robot
from sim_bridge.torcs.install import has_engine

# The defaults of crash_cost and the others in formats 1 and 2. In format 3, `pace` brings them as weights.
COSTS_2 = {"crash": 10.0, "damage": 0.05, "steering": 0.2, "margin": 2.0}
SAC_OPTIONS_2 = ("initial_temperature", "target_entropy_per_action")


def _episode_3(episode: Values, env: str) -> dict[str, Any]:
    """The costs were part of `pace`, and reward_terms came on top of them. Now each term has one weight."""
    episode = merged(episode)
    costs = {term: episode.pop(f"{term}_cost", usual) for term, usual in COSTS_2.items()}
    if episode.get("margin") == 0:
        del costs["margin"]
    weights = dict(episode.get("reward_terms", {}))
    paced = episode.get("reward", "pace") == "pace" and env != STOP_ENV
    for term, cost in costs.items():
        weight = weights.get(term, 0.0) - cost * (paced + weights.get("pace", 0))
        if term in weights or weight != -COSTS_2[term] * paced:
            weights[term] = weight
    return episode | ({"reward_terms": weights} if weights else {})


def _sim_3(sim: Values) -> dict[str, Any]:
    """Among robots, the transport auto was UDP."""
    sim = merged(sim)
    given = sim.get("opponents", ())
    opponents = [given] if isinstance(given, str) else given
    if opponents and sim.get("transport", "auto") == "auto" and sim.get("cars_per_race", 1) == 1:
        among_robots = not has_engine() or all(map(names_a_robot, opponents))  # saved drivers were always in a batch
        sim["transport"] = "udp" if among_robots else "batch"
    return sim


def _learner_3(learner: Values, preset: str) -> dict[str, Any]:
    """Every algorithm had the settings of all, and sac had its own among the free options."""
    learner = merged(learner)
    options = dict(learner.pop("options", {}))
    if "sac" in (preset, learner.get("algorithm", "sac")):
        learner |= {name: options.pop(name) for name in SAC_OPTIONS_2 if name in options}
    if options:
        learner["options"] = options
    return without_foreign(learner["algorithm"], learner) if "algorithm" in learner else learner


def upgraded(values: Values, version: int) -> dict[str, Any]:
    """The values of a config in this format, whole or in part. Format 2 only added settings to format 1."""
    values = dict(values)
    if version < 3:
        if "episode" in values:
            values["episode"] = _episode_3(values["episode"], values.get("env", ""))
        if "sim" in values:
            values["sim"] = _sim_3(values["sim"])
        if "learner" in values:
            values["learner"] = _learner_3(values["learner"], values.get("preset", ""))
    return values


def upgraded_env_arguments(env: str, arguments: Values) -> dict[str, Any]:
    """Those of a stored driver. Up to config format 2, a task in TORCS always had crash_cost among them."""
    return _sim_3(_episode_3(arguments, env)) if "crash_cost" in arguments else dict(arguments)
