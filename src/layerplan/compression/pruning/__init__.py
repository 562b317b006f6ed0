"""Structured pruning of any module: choosing blocks and channels, removing them, and searching for a ladder of
variants.
"""
