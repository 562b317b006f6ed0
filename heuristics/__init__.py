"""Heuristic solvers, which answer quickly and prove nothing, and their numba kernels. Each problem has a folder."""
