"""Profiles and runs, for a person."""
