"""Choosing variants and a schedule together, by logic-based Benders decomposition."""
