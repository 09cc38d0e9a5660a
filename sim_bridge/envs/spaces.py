"""Gymnasium's descriptions of our observations and actions."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from sim_bridge.task.driving.actions import ACTION_BOUNDS, DISCRETE_ACTIONS
from sim_bridge.task.driving.cockpit import Observation
from sim_bridge.task.terms.declared import OBSERVATION_LIMIT


def observation_space_of(sample: Observation) -> Space[Any]:
    """Of one car, from an observation of many."""
    if isinstance(sample, dict):
        return spaces.Dict({name: observation_space_of(part) for name, part in sample.items()})
    if sample.dtype == np.uint8:
        return spaces.Box(0, 255, sample.shape[1:], np.uint8)
    return spaces.Box(-OBSERVATION_LIMIT, OBSERVATION_LIMIT, sample.shape[1:], np.float32)


def action_space_of(kind: str) -> Space[Any]:
    if kind == "discrete":
        return spaces.Discrete(len(DISCRETE_ACTIONS))
    low, high = np.array(ACTION_BOUNDS[kind], np.float32)
    return spaces.Box(low, high)
