"""The ways to step cars in TORCS: a batch over shared memory, or one car over UDP."""
