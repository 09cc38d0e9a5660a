"""Finding, configuring and running TORCS."""
