"""The C module that runs inside TORCS, and its sources."""
