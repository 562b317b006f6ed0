"""Choosing one variant per task: the data, its array form, its generator and its checker."""
