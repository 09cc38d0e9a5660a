"""The C files of this folder, as one library."""

from sim_bridge.compiled import load_library

LIBRARY = load_library("sim_bridge.task.native.terms")
