"""Pruning any module: which channels and blocks go, the surgery, and the search for a ladder."""
