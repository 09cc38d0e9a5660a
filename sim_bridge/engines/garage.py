"""The old home of a name."""

from sim_bridge.torcs.view import CAMERA_VIEW

__all__ = ["CAMERA_VIEW"]
