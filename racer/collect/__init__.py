"""Driving cars, or stepping any environment, for a learner."""
