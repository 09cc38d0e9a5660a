"""The built-in reward terms. Each gives one number per car."""

from collections.abc import Callable

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.task.observations.plan import planned_speed
from sim_bridge.task.observations.tailgating import tailgating
from sim_bridge.task.observations.threat import threat
from sim_bridge.task.terms.declared import term
from sim_bridge.task.terms.step import Step

USUAL_SPEED = 45.0  # m/s, at which `relative_pace` equals `pace`
PASSING_SPEED = 10.0  # m/s gained on all nearby cars together
ENOUGH_ROOM = 2.0  # metres to a car alongside
MOST_OVERSPEED = 6.0  # m/s; a random start may be far above the limit
DRIFT_TIME, MOST_OVERSHOOT = 0.6, 3.0  # seconds and metres
USEFUL_SLIP, MOST_SLIP = 0.1, 0.4  # radians
SKID_SPEED = 50.0  # km/h; a slower car's slip angle counts for less


def progress(step: Step) -> Array:
    """Metres gained along the track."""
    return step.after.raced - step.before.raced


def crash(step: Step) -> Array:
    """1 on the step that terminates the episode."""
    return step.terminated


def damage(step: Step) -> Array:
    """Points of new damage."""
    return step.after.damage - step.before.damage


def steering(step: Step) -> Array:
    """The squared change of steering."""
    return step.steering_change**2


@term(needs=["map"])
def margin(step: Step) -> Array:
    """Metres by which the car is too near a wall, a cut corner or the track limit."""
    clearance = step.atlas.clearance(step.after, step.episode.track_limit)
    return np.maximum(step.episode.margin - clearance, 0)


def margin_if_mapped(step: Step) -> Array:
    """`pace` must also work on another's server, which may come without a map."""
    return margin(step) if step.maps else nothing(step)


@term(needs=["map"])
def overspeed(step: Step) -> Array:
    """Metres a second above the planned speed limit."""
    *_, limit, _ = step.atlas.here(step.planner, step.after).T
    return np.clip(step.after.speed_x / 3.6 - limit, 0, MOST_OVERSPEED)


@term(needs=["map"])
def running_wide(step: Step) -> Array:
    """As `margin`, but where the car's drift across the road would soon take it."""
    before, after = (step.atlas.clearance(state, step.episode.track_limit) for state in (step.before, step.after))
    lost = np.maximum(before - after, 0) * DRIFT_TIME / step.control_period
    return np.clip(lost - after, 0, MOST_OVERSHOOT)


def skid(step: Step) -> Array:
    """Radians by which the car's slip angle is more than cornering needs."""
    slip_angle = np.arctan2(np.abs(step.after.speed_y), np.maximum(step.after.speed_x, SKID_SPEED))
    return np.clip(slip_angle - USEFUL_SLIP, 0, MOST_SLIP)


def passing(step: Step) -> Array:
    """Metres gained on nearby cars: 40 for a whole pass, and as many lost for being passed."""
    return step.others.passed


def clean_passing(step: Step) -> Array:
    """As `passing`, but nothing is gained beside the road, nor by rushing past. Either would pay for a wild start."""
    most = PASSING_SPEED * step.control_period
    return np.clip(step.others.passed, -most, most * (np.abs(step.after.track_pos) < 1))


def contact(step: Step) -> Array:
    """1 on a step in which the car touches another, whoever is to blame."""
    return step.others.contact


def closeness(step: Step) -> Array:
    """From 0 with enough room to the nearest car, up to 1 as they touch."""
    return np.clip(1 - step.others.room / ENOUGH_ROOM, 0, 1)


def pace(step: Step) -> Array:
    """Metres per nominal control period, so that a longer tick earns no more."""
    return progress(step) * step.control_period / np.maximum(step.seconds, 1e-3)


@term(needs=["racing_line"])
def relative_pace(step: Step) -> Array:
    """As `pace`, but a metre counts for more where the planned speed is low. So a second lost costs the same in a
    hairpin as on a straight, and a critic need not learn how quick each stretch of each track is."""
    return pace(step) * USUAL_SPEED / planned_speed(step)


def classic(step: Step) -> Array:
    """The reward of the DDPG forks of gym_torcs."""
    speed, angle = step.after.speed_x, step.after.angle
    along = speed * np.cos(angle) - np.abs(speed * np.sin(angle)) - speed * np.abs(step.after.track_pos)
    return np.where(damage(step) > 0, -1.0, along)


def nothing(step: Step) -> Array:
    return np.zeros(len(step.seconds))


# The choices for `reward`, and those for `reward_terms`.
REWARDS: dict[str, Callable[[Step], Array]] = {"progress": progress, "pace": pace, "relative_pace": relative_pace}
REWARDS |= {"classic": classic, "none": nothing}
REWARD_TERMS = REWARDS | {"crash": crash, "damage": damage, "steering": steering, "margin": margin}
REWARD_TERMS |= {"overspeed": overspeed, "passing": passing, "contact": contact, "closeness": closeness}
REWARD_TERMS |= {"running_wide": running_wide, "skid": skid, "threat": threat, "tailgating": tailgating}
REWARD_TERMS |= {"clean_passing": clean_passing}
# These rewards come with four terms, whose weights are in metres.
PACE_REWARDS = ("pace", "relative_pace")
PACE_WEIGHTS = {"crash": -10.0, "damage": -0.05, "steering": -0.2, "margin": -2.0}
