"""Choosing variants and a schedule together."""
