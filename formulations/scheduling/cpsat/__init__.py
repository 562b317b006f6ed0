"""The strictly periodic workload in OR-Tools CP-SAT. Only the solver's own process imports this package."""
