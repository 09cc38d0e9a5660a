"""Gives a trained network more inputs, which it ignores until it has learned to use them, or other outputs."""

from dataclasses import replace

import numpy as np

from racer.policies.network import TrainedPolicy
from racer.policies.shapes import Shapes
from sim_bridge.arrays import Array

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


def with_quantiles(policy: TrainedPolicy, quantiles: int) -> TrainedPolicy:
    """Where its critic has another number of them, each of the new ones starts as the critic's value."""
    if policy.quantiles == quantiles or policy.head != "td3" or not policy.layers("critic"):
        return policy
    names = [f"critic.{policy.layers('critic') - 1}.{part}" for part in ("weight", "bias")]
    last_layer = {name: policy.weights[name].mean(-1, keepdims=True).repeat(quantiles, -1) for name in names}
    return replace(policy, weights=policy.weights | last_layer)


def with_critic_like(policy: TrainedPolicy, fresh: TrainedPolicy) -> TrainedPolicy:
    """Where only one of the two has a critic, as after dagger, it gains the untrained one or loses its own."""
    if policy.has_values == fresh.has_values:
        return policy
    own = {name: array for name, array in policy.weights.items() if not name.startswith("critic.")}
    return replace(
        policy, weights=own | {name: array for name, array in fresh.weights.items() if name.startswith("critic.")}
    )


def critic_for_racecraft(solo: TrainedPolicy, shapes: Shapes) -> dict[str, Array]:
    """The solo critic's weights, with room for the further terms and the solo actor's outputs."""
    weights = {name: array for name, array in solo.weights.items() if name.startswith("critic.")}
    places = np.full(shapes.frame - shapes.solo_frame + shapes.actions, shapes.solo_frame)
    return weights | {"critic.0.weight": np.insert(weights["critic.0.weight"], places, 0, axis=1)}
