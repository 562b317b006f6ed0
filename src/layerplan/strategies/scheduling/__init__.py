"""Strategies for workloads."""
