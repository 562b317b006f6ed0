"""Scheduling for exact solvers: the MIP, the CP-SAT model, lower bounds and infeasibility certificates."""
