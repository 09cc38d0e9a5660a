"""Drivers and races. Nothing here imports torch."""
