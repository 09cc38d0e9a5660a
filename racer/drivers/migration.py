"""Brings what earlier versions of a driver's file hold up to today's."""

import numpy as np

from racer.piloting.assembly import USUAL_STAGES
from racer.storage import Tree
from sim_bridge.torcs.install import STOCK

EARLIER_DAMAGE_LIMIT = 200.0  # every preset but classic trained with it
EARLIER_STRIDES = (4, 2)
EARLIER_ANYWHERE_STAGES = ("locate", "caution", *USUAL_STAGES)


def migrated(tree: Tree) -> Tree:
    tree = {"torcs": (STOCK,), "specialists": {}} | tree  # versions 1 and 2 knew no other TORCS
    if "stages" in tree:
        return tree
    if "encoder.0.weight" in (weights := tree["policy"]["weights"]):
        weights["encoder.strides"] = np.array(EARLIER_STRIDES)
    # Versions 1 and 2 listed no stages, and knew a driver for any track by these signs.
    goes_anywhere = len(tree["tracks"]) > 1 and "conditions" in tree["interface"]["observation"]
    damage_limit = 0.0 if tree["training"].get("preset") == "classic" else EARLIER_DAMAGE_LIMIT
    return tree | {"stages": EARLIER_ANYWHERE_STAGES if goes_anywhere else USUAL_STAGES, "damage_limit": damage_limit}
