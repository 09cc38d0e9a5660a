"""The built-in endings. Each tells, per car, whether its episode is over."""

from collections.abc import Callable

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.task.terms.declared import term
from sim_bridge.task.terms.step import Step

STALL_SPEED = 5.0  # km/h along the road
LONELY_ROOM = 30.0  # as in Encounters: about 60 m of road
LONELY_TIME = 2.5  # seconds; enough to come upon a stopped car from afar


@term(truncates=True)
def time_limit(step: Step) -> Array:
    return step.episode_seconds >= step.time_limit - 1e-6


@term(truncates=True)
def finished(step: Step) -> Array:
    return step.after.laps >= step.race_laps


@term(truncates=True, memory=1)
def alone(step: Step, lonely_seconds: Array) -> Array:
    """Where a car can rejoin its race, it does so once it has lost the others."""
    has_company = step.others.room < LONELY_ROOM
    lonely_seconds += step.seconds
    lonely_seconds *= ~has_company & np.isfinite(step.others.room)
    return (lonely_seconds >= LONELY_TIME) & (step.episode.race_seconds > 0)


@term(memory=1)
def stalled(step: Step, slow_seconds: Array) -> Array:
    slow_seconds += step.seconds
    slow_seconds *= step.after.speed_x * np.cos(step.after.angle) < STALL_SPEED
    return slow_seconds >= step.episode.stall_time


def backwards(step: Step) -> Array:
    return np.abs(step.after.angle) > (np.pi / 2 if step.episode.end_backwards else np.inf)


def off_track(step: Step) -> Array:
    return np.abs(step.after.track_pos) > step.episode.track_limit


def foul(step: Step) -> Array:
    return (step.after.fouls > step.before.fouls) & step.episode.end_on_foul


def crash(step: Step) -> Array:
    return step.after.damage - step.before.damage > step.episode.damage_limit


def collision(step: Step) -> Array:
    return step.others.ghost_contact


# A later one outranks an earlier.
ENDINGS: dict[str, Callable[..., Array]] = {
    "time_limit": time_limit,
    "finished": finished,
    "alone": alone,
    "stalled": stalled,
    "backwards": backwards,
    "off_track": off_track,
    "foul": foul,
    "crash": crash,
    "collision": collision,
}
# Those that befall a car from outside the task, and whether each truncates. They outrank all terms.
ENGINE_ENDINGS = {"eliminated": False, "finished": True, "race_restart": True, "relaunch": True, "fault": True}
ACCIDENTS = ("backwards", "off_track", "foul", "crash", "collision")  # what `retries` goes back from
