"""Makes a policy from what its `to_tree` gave."""

from typing import Any

from racer.policies.network import NetworkPolicy
from racer.policies.protocol import Policy
from racer.policies.shapes import Shapes
from sim_bridge.settings import overlay


def _network_policy(tree: dict[str, Any]) -> Policy:
    return NetworkPolicy(tree["head"], overlay(Shapes(0, 0), tree["shapes"]), tree["weights"], tree["layer_norm"])


def _torch_policy(tree: dict[str, Any]) -> Policy:
    from racer.policies.torch_policy import from_tree  # only here, so that a network in numpy drives without torch

    return from_tree(tree)


POLICY_KINDS = {"network": _network_policy, "torch": _torch_policy}


def policy_from_tree(tree: dict[str, Any]) -> Policy:
    """Version 1 knew networks alone, and has no kind."""
    return POLICY_KINDS[tree.get("kind", "network")](tree)
