"""Strategies for selections."""
