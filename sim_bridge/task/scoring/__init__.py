"""How episodes are rewarded and ended."""
