"""The pipeline for selections, and the solvers that combine several methods."""
