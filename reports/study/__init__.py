"""Solvers side by side, on any kind of problem."""
