"""Proofs that need no solver."""
