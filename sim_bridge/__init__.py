"""TORCS as a Gymnasium environment. Importing this package registers its environment ids."""

from gymnasium import register

from sim_bridge.errors import RacerError
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.terms.cars import Cars
from sim_bridge.task.terms.declared import term
from sim_bridge.task.terms.step import Step

__all__ = ["Cars", "RacerError", "Step", "Telemetry", "term"]

register(
    "sim_bridge/Torcs-v0", "sim_bridge.envs.single:TorcsEnv", vector_entry_point="sim_bridge.envs.vector:TorcsVectorEnv"
)
register(
    "sim_bridge/TorcsStop-v0", "sim_bridge.envs.goal:StopEnv", vector_entry_point="sim_bridge.envs.goal:StopVectorEnv"
)
