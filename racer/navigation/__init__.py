"""Driving by a map on a track that nobody has named."""
