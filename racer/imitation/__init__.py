"""Learning from someone else's races: demonstrations, the pairs of observation and action in them, and cloning."""

# Defaults, here so that --help needs no torch.
LAPS = 5
UPDATES = 3000
CRITIC_STEPS = 30_000
