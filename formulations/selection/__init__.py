"""The exact methods for choosing variants: the Lagrangian bound, branch and bound, and the MIP."""
