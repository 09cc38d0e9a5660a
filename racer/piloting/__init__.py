"""The stages by which a saved driver drives."""
