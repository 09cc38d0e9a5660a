"""Turns a demonstration's ticks into the observations and actions of any interface."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from racer.imitation.demonstrations import Demonstration
from racer.policies.shapes import FrameStack, Shapes, flatten
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError
from sim_bridge.road.atlas import Atlas
from sim_bridge.scr.telemetry import ACCEL, BRAKE, STEER, Telemetry
from sim_bridge.task.driving.actions import COASTING, DISCRETE_ACTIONS, LEAST_WISHES
from sim_bridge.task.driving.cockpit import Cockpit
from sim_bridge.task.driving.interface import Interface

FULL_THROTTLE, FULL_BRAKE = 0.9, 0.7  # the pedal's travel from coasting, as in `wishes`
MOST_FADE = 4  # as in Aids.controls
# On the previous steering, throttle and brake. A student that saw them exactly would learn to repeat them.
PREVIOUS_ACTION_NOISE = np.array([0.1, 0.5, 0.3])


def wishes_behind(controls: Array, states: Telemetry, interface: Interface) -> Array:
    """The steering, throttle and brake from which the aids would make these controls, where no wheel slips."""
    steering = controls[:, STEER]
    if interface.steering_fade:
        steering = steering * np.clip(states.speed_x / interface.steering_fade, 1, MOST_FADE)
    return np.column_stack([steering, controls[:, ACCEL], controls[:, BRAKE]]).clip(LEAST_WISHES, 1)


def actions_for(kind: str, wished: Array) -> Array:
    """The inverse of `wishes`, as near as this kind of action can come."""
    if kind == "throttle-brake":
        return wished
    if kind == "throttle":
        return wished[:, :2]
    steering, throttle, brake = wished.T
    actions = np.column_stack([steering, COASTING + FULL_THROTTLE * throttle - FULL_BRAKE * brake])
    if kind == "pedal":
        return actions
    distances = np.square(actions[:, None] - DISCRETE_ACTIONS).sum(2)
    return distances.argmin(1)


def pairs_in(
    demonstration: Demonstration, interface: Interface, shapes: Shapes, random: np.random.Generator
) -> tuple[Array, Array]:
    """For each tick: a policy's inputs, and the environment's action that comes nearest to the teacher's mean
    controls over the next control period."""
    states = demonstration.states
    period = max(1, round(interface.control_period / np.mean(states.tick)))  # in ticks
    decisions = (len(states.data) - period + 1) // period
    if decisions < 1:
        raise RacerError("The teacher's race is shorter than two control periods, so there is nothing to learn from.")
    wished = wishes_behind(demonstration.controls, states, interface)
    actions = actions_for(interface.actions, sliding_window_view(wished, period, axis=0).mean(-1))
    angle_rate = np.diff(states.angle, prepend=states.angle[0]) / states.tick

    # A student could decide on any tick of a period. Each of those phases is a car of its own here, so that frame
    # stacks and the memories of terms see whole control periods.
    phases = np.ones(period, bool)
    cockpit = Cockpit(interface, demonstration.car, Atlas([demonstration.track] * period), period)
    stack = FrameStack(shapes, period)
    inputs = np.empty((decisions * period, shapes.inputs), np.float32)
    for first in range(0, len(inputs), period):
        ticks = slice(first, first + period)
        telemetry = Telemetry(states.data[ticks], {name: values[ticks] for name, values in states.extra.items()})
        if first == 0:
            cockpit.reset(phases, telemetry)
        cockpit.advance_period(phases, angle_rate[ticks])
        frames = flatten(cockpit.observe(telemetry))
        inputs[ticks] = stack.push(frames) if first else stack.restart(phases, frames)
        cockpit.command(actions[ticks])
        cockpit.wished = random.normal(cockpit.wished, PREVIOUS_ACTION_NOISE).clip(LEAST_WISHES, 1)
    return inputs, actions[: len(inputs)]


def all_pairs(
    demonstrations: Sequence[Demonstration], interface: Interface, shapes: Shapes, random: np.random.Generator
) -> tuple[Array, Array]:
    inputs, actions = zip(*(pairs_in(race, interface, shapes, random) for race in demonstrations), strict=True)
    return np.concatenate(inputs), np.concatenate(actions)
