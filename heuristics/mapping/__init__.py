"""Searches that place a task's nodes on an accelerator's processing elements, and their compiled kernels."""
