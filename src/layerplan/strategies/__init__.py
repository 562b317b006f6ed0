"""The steps around each problem's solvers, and the solvers that combine several methods."""
