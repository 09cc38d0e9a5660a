"""The tracker is in task/terms/tracker.py."""

from sim_bridge.scr.sectors import DISTANCE_NOISE

__all__ = ["DISTANCE_NOISE"]
