"""Heuristics that choose variants (GRASP, a genetic algorithm and PSO), and the local search that they share."""
