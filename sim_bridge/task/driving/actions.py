"""From an action to what the driver wishes: steering, throttle and brake."""

import numpy as np

from sim_bridge.arrays import Array, clipped
from sim_bridge.errors import RacerError

ACTION_BOUNDS = {
    "pedal": ((-1, -1), (1, 1)),
    "throttle": ((-1, 0), (1, 1)),
    "throttle-brake": ((-1, 0, 0), (1, 1, 1)),
}
COASTING = -0.2  # the pedal's position between brake and throttle
LEAST_WISHES = np.array([-1.0, 0.0, 0.0])
DISCRETE_ACTIONS = np.array(
    [(steer, pedal) for pedal in (1.0, 0.1, -0.8) for steer in (0, -0.12, 0.12, -0.35, 0.35, -0.8, 0.8)]
)


def wishes(kind: str, actions: Array) -> Array:
    """One row of steering, throttle and brake per car."""
    if actions.dtype.kind not in "fiub":
        raise RacerError(f"An action must be made of numbers; got {actions.tolist()}.")
    if not np.isfinite(actions).all():
        raise RacerError(
            "An action is NaN or infinite. If a network chose it, it has diverged: lower the learning rate."
        )
    if kind == "discrete":
        chosen, last = actions.reshape(-1), len(DISCRETE_ACTIONS) - 1
        if not ((chosen >= 0) & (chosen <= last) & (chosen % 1 == 0)).all():
            raise RacerError(f"A discrete action must be a whole number from 0 to {last}; got {chosen}.")
        kind, actions = "pedal", DISCRETE_ACTIONS[chosen.astype(int)]
    wished = np.zeros((len(actions), 3))
    if kind == "pedal":  # both ends saturate early, because a tanh never quite reaches its own
        travel = actions[:, 1].astype(float) - COASTING
        wished[:, 0], wished[:, 1], wished[:, 2] = actions[:, 0], travel / 0.9, travel / -0.7
    else:
        wished[:, : actions.shape[1]] = actions
    return clipped(wished, LEAST_WISHES, 1)
