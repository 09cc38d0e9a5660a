"""Gives a trained network more inputs, which it ignores until it has learned to use them."""

from dataclasses import replace

import numpy as np

from racer.policies.network import TrainedPolicy
from racer.policies.shapes import Shapes

FIRST_LAYERS = ("actor.0.weight", "critic.0.weight")


def widened(policy: TrainedPolicy, shapes: Shapes) -> TrainedPolicy:
    """For these shapes, whose frames end with new numbers. A policy that cannot be widened comes back as it is."""
    old, added = policy.shapes, shapes.frame - policy.shapes.frame
    if added <= 0 or old.image or old.goal or replace(old, frame=shapes.frame) != shapes:
        return policy
    ends_of_frames = np.repeat(old.frame * np.arange(1, old.stack + 1), added)
    weights = dict(policy.weights)
    for name in weights.keys() & FIRST_LAYERS:
        weights[name] = np.insert(weights[name], ends_of_frames, 0, axis=1)  # a critic's actions come after the frames
    for name, neutral in (("inputs.mean", 0), ("inputs.scale", 1)):
        if name in weights:
            weights[name] = np.insert(weights[name], ends_of_frames, neutral, axis=-1)
    return replace(policy, shapes=shapes, weights=weights)
