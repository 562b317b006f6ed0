"""Searches that answer quickly and prove nothing, and their compiled kernels."""
