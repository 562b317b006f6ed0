"""Strategies for mappings."""
