"""The built-in observation terms."""
