"""A league's season: its file, its rules, its races and its page."""
