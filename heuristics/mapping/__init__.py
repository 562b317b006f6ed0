"""Searches for placements, and their compiled kernels."""
