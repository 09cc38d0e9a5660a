"""Makes a policy from what its `to_tree` gave."""

from importlib import import_module
from typing import Any

from racer.policies.protocol import Policy

# Each has a function `from_tree`, and is imported only when needed: a network in numpy drives without torch.
MODULES = {
    "network": "racer.policies.network",
    "torch": "racer.policies.torch_policy",
}


def policy_from_tree(tree: dict[str, Any]) -> Policy:
    """Version 1 knew networks alone, and has no kind."""
    return import_module(MODULES[tree.get("kind", "network")]).from_tree(tree)
