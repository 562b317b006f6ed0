"""The scheduling MIP."""
