"""Saved drivers and their files."""
