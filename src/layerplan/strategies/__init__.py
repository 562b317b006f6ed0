"""Whatever combines solvers."""
