"""A fair comparison of drivers: its races, and its statistics."""
