"""A policy with racecraft is two networks. The solo actor has learned alone, and does not see other cars. The actor
proper sees them, and adds a correction to the solo actor's outputs, in proportion to the last observed number,
`attention`. That is 0 on an empty road, so there the two drive exactly as the solo actor does."""

from dataclasses import replace

from racer.policies.network import NetworkPolicy
from sim_bridge.arrays import Array

SOLO_NAMES = {"actor": "solo", "critic": "solo_critic"}  # of a solo policy's networks, within one with racecraft


def _renamed(weights: dict[str, Array], names: dict[str, str]) -> dict[str, Array]:
    """Only those of these networks."""
    parts = {name: name.split(".", 1) for name in weights}
    return {f"{names[own[0]]}.{own[1]}": weights[name] for name, own in parts.items() if own[0] in names}


def solo_of(policy: NetworkPolicy) -> NetworkPolicy:
    """The policy without its racecraft, if it has any."""
    if not policy.shapes.solo_frame:
        return policy
    shapes = replace(policy.shapes, frame=policy.shapes.solo_frame, solo_frame=0)
    weights = _renamed(policy.weights, {within: own for own, within in SOLO_NAMES.items()})
    return replace(policy, shapes=shapes, weights=weights)


def with_solo(policy: NetworkPolicy, solo: NetworkPolicy) -> NetworkPolicy:
    """This solo policy in place of the policy's own, with the same racecraft."""
    if not policy.shapes.solo_frame:
        return solo
    racecraft = _renamed(policy.weights, {"actor": "actor", "critic": "critic"})
    return replace(policy, weights=racecraft | _renamed(solo.weights, SOLO_NAMES))


def is_like(one: object, solo: NetworkPolicy) -> bool:
    """Whether it is a solo policy that can take the place of this one."""
    if not isinstance(one, NetworkPolicy):
        return False
    outlines = [(own.head, own.shapes, own.layer_norm, own.widths("actor")) for own in (one, solo)]
    return outlines[0] == outlines[1] and not one.shapes.solo_frame
