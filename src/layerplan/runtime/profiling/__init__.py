"""Measuring layer times on this machine."""
