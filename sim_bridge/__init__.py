"""TORCS as a Gymnasium environment. Importing this package registers its environment ids."""

from gymnasium import register

from sim_bridge.errors import RacerError
from sim_bridge.telemetry import Telemetry

__all__ = ["RacerError", "Telemetry"]

register("sim_bridge/Torcs-v0", "sim_bridge.env:TorcsEnv", vector_entry_point="sim_bridge.vector:TorcsVectorEnv")
register(
    "sim_bridge/TorcsStop-v0", "sim_bridge.stop_task:StopEnv", vector_entry_point="sim_bridge.stop_task:StopVectorEnv"
)
