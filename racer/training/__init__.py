"""A run: its session, loops, folder, logs and callbacks."""
