"""The look-ups of native_atlas.py, in C."""
