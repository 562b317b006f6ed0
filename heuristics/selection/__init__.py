"""Searches for a choice of variants, and the repair and local search that they share."""
