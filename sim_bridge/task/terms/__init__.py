"""What a term is, what it receives, and how a user's own is run."""
