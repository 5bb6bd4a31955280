"""Concept detection, and the captioners that are built on it."""
